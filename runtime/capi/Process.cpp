// The C API's errors, cancellations and settings.
#include "runtime/capi/Handles.h"

using namespace cofactor;

/// Handed out, and never freed, when no other error can be made.
static cof_error_t outOfMemory{"error: out of memory"};

cof_error_t *cofactor::currentError() noexcept {
  try {
    try {
      throw;
    } catch (const Cancelled &error) {
      return new cof_error_t{error.what(), true};
    } catch (const Error &error) {
      return new cof_error_t{error.what()};
    } catch (const std::bad_alloc &) {
      return &outOfMemory;
    } catch (const std::exception &error) {
      return new cof_error_t{Error::plain(error.what()).what()};
    } catch (...) {
      return new cof_error_t{"error: an unknown exception was thrown"};
    }
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

const char *cof_version() { return COFACTOR_VERSION; }

void cof_set_thread_count(int count) { setThreadCount(count); }

int cof_thread_count() { return threadCount(); }

void cof_release_idle_device_memory(void) { releaseIdleDeviceMemory(); }

const char *cof_error_message(const cof_error_t *error) { return error ? error->message.c_str() : nullptr; }

int cof_error_is_cancelled(const cof_error_t *error) { return error && error->isCancelled; }

void cof_error_release(cof_error_t *error) {
  if (error != &outOfMemory)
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
