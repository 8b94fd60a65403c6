// The C API's errors, cancellations and settings.
#include "runtime/capi/Handles.h"

using namespace cofactor;

const char *cof_version() { return COFACTOR_VERSION; }

void cof_set_thread_count(int count) { setThreadCount(count); }

int cof_thread_count() { return threadCount(); }

void cof_release_idle_device_memory(void) { releaseIdleDeviceMemory(); }

const char *cof_error_message(const cof_error_t *error) { return error ? error->error.what() : nullptr; }

cof_error_kind_t cof_error_kind(const cof_error_t *error) {
  static_assert(static_cast<int>(ErrorKind::Program) == COF_ERROR_PROGRAM &&
                static_cast<int>(ErrorKind::Internal) == COF_ERROR_INTERNAL);
  return error ? static_cast<cof_error_kind_t>(error->error.kind()) : COF_ERROR_NONE;
}

const char *cof_error_place(const cof_error_t *error, unsigned *out_line, unsigned *out_column) {
  const SourcePlace *place = error && !error->error.places().empty() ? error->error.places().data() : nullptr;
  if (out_line)
    *out_line = place ? place->line : 0;
  if (out_column)
    *out_column = place ? place->column : 0;
  return place ? place->file.c_str() : nullptr;
}

int cof_error_is_cancelled(const cof_error_t *error) { return cof_error_kind(error) == COF_ERROR_CANCELLED; }

void cof_error_release(cof_error_t *error) {
  if (error && !error->isStatic)
    delete error;
}

cof_error_t *cof_cancellation_create(cof_cancellation_t **out_cancellation) {
  return created(out_cancellation, "out_cancellation", [] { return cof_cancellation_t(); });
}

void cof_cancellation_cancel(cof_cancellation_t *cancellation) {
  if (cancellation)
    cancellation->cancel();
}

void cof_cancellation_reset(cof_cancellation_t *cancellation) {
  if (cancellation)
    cancellation->reset();
}

void cof_cancellation_release(cof_cancellation_t *cancellation) { delete cancellation; }
