// The C API, in C99.
//
// A function that returns `cof_error_t *` gives NULL on success. Otherwise the caller owns the error, and the
// `out_` handles are NULL. Arguments are borrowed for the call alone unless it says otherwise. A NULL where
// an object is needed is an error, or gives 0 or NULL. An object must not be released while it is in use.
#pragma once

#include "cofactor/abi.h"
#include "cofactor/dlpack.h"
#include "cofactor/export.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cof_error_t cof_error_t;
typedef struct cof_function_t cof_function_t;
typedef struct cof_cancellation_t cof_cancellation_t;
typedef struct cof_options_t cof_options_t;

/// What went wrong. Later releases may add kinds.
typedef enum cof_error_kind_t {
  COF_ERROR_NONE,          ///< The error is NULL.
  COF_ERROR_PROGRAM,       ///< The compiler found a fault in the program.
  COF_ERROR_CHECK,         ///< The program failed a check while it ran.
  COF_ERROR_INPUT,         ///< An argument, an option or a file cannot be used.
  COF_ERROR_OUT_OF_MEMORY, ///< The host or the device has too little memory.
  COF_ERROR_SYSTEM,        ///< A device, its driver, a library or the operating system failed.
  COF_ERROR_CANCELLED,     ///< A cancellation ended the call.
  COF_ERROR_INTERNAL,      ///< Cofactor itself has a bug.
} cof_error_kind_t;

/// An input or a result.
typedef struct cof_leaf_t {
  /// Its path: `a`, `params.w`, `out.0`.
  const char *name;
  cof_dtype_t dtype;
  size_t rank;
  /// Each size as the signature writes it: `3`, `m`, `3*m`, `_`.
  const char *const *dims;
  /// Each size that is a constant, and -1 for the others.
  const int64_t *sizes;
} cof_leaf_t;

/// Computes the results of a `callback`, on the thread that called the compiled function. All tensors are
/// contiguous, on the host, and valid until it returns. It writes the elements of `results`, which start as
/// zeros. It returns NULL, or a message that ends the call with an error and is copied at once.
typedef const char *(*cof_callback_t)(void *user_data, const cof_dl_tensor_t *arguments,
                                      size_t argument_count, const cof_dl_tensor_t *results,
                                      size_t result_count);

/// A static string such as `0.1.0`. Safe from any thread.
COF_API const char *cof_version(void);
/// Sets, for the process, how many threads one call may use; 0 means one for each CPU. Safe from any thread.
COF_API void cof_set_thread_count(int count);
/// Safe from any thread.
COF_API int cof_thread_count(void);
/// Gives the memory that is kept for later calls back to the devices. Safe from any thread.
COF_API void cof_release_idle_device_memory(void);

/// The whole diagnostic, which `error` owns. Safe from any thread.
COF_API const char *cof_error_message(const cof_error_t *error);
/// Safe from any thread.
COF_API cof_error_kind_t cof_error_kind(const cof_error_t *error);
/// The source file that the fault is in, which `error` owns, or NULL if it has no place. It also writes the
/// line and the column, which count from 1, or else 0. Either pointer may be NULL. Safe from any thread.
COF_API const char *cof_error_place(const cof_error_t *error, unsigned *out_line, unsigned *out_column);
/// Nonzero if a cancellation ended the call. Safe from any thread.
COF_API int cof_error_is_cancelled(const cof_error_t *error);
/// Frees `error`, which may be NULL, on any thread.
COF_API void cof_error_release(cof_error_t *error);

/// The caller owns `*out_cancellation`. Safe from any thread.
COF_API cof_error_t *cof_cancellation_create(cof_cancellation_t **out_cancellation);
/// Ends the calls that were given it, and later ones until it is reset. Safe from any thread, and from a
/// signal handler.
COF_API void cof_cancellation_cancel(cof_cancellation_t *cancellation);
/// Safe from any thread.
COF_API void cof_cancellation_reset(cof_cancellation_t *cancellation);
/// Frees `cancellation`, which may be NULL, on any thread.
COF_API void cof_cancellation_release(cof_cancellation_t *cancellation);

/// A row-major view of host memory, which borrows `data` and `shape`. Safe from any thread.
COF_API cof_dl_tensor_t cof_dl_view(cof_dtype_t dtype, const void *data, size_t rank, const int64_t *shape);
/// Makes a row-major copy on the device that DLPack's two numbers name, which is complete on return. The
/// caller owns `*out_tensor`. Safe from any thread.
COF_API cof_error_t *cof_dl_copy(const cof_dl_tensor_t *tensor, int32_t device_type, int32_t device_id,
                                 cof_dl_managed_t **out_tensor);
/// Calls the deleter of `tensor`, which may be NULL. For Cofactor's results any thread may do so.
COF_API void cof_dl_release(cof_dl_managed_t *tensor);

/// Loads a compiled library. The caller owns `*out_function`. Safe from any thread.
COF_API cof_error_t *cof_function_open(const char *path, cof_function_t **out_function);
/// The same for a library that is linked into the program, and must stay loaded while the function lives.
COF_API cof_error_t *cof_function_from_library(const cof_library_t *library, cof_function_t **out_function);
/// Makes a function of the inputs other than `name`. The caller owns `*out_function`, which does not need
/// `function` to live on. It takes ownership of `tensor` even if it fails, and calls its deleter once no
/// function needs it. Safe from any thread.
COF_API cof_error_t *cof_function_bind(const cof_function_t *function, const char *name,
                                       cof_dl_managed_t *tensor, cof_function_t **out_function);
/// The same, but the elements of `tensor` stay the caller's, and must outlive the functions that use them.
COF_API cof_error_t *cof_function_bind_view(const cof_function_t *function, const char *name,
                                            const cof_dl_tensor_t *tensor, cof_function_t **out_function);
/// Makes a function in which the callback `name` runs `callback`. The caller owns `*out_function`, which does
/// not need `function` to live on. `user_data` stays the caller's, and must outlive the functions that use
/// it. Safe from any thread.
COF_API cof_error_t *cof_function_bind_callback(const cof_function_t *function, const char *name,
                                                cof_callback_t callback, void *user_data,
                                                cof_function_t **out_function);
/// Frees `function`, which may be NULL, on any thread. Its results stay valid.
COF_API void cof_function_release(cof_function_t *function);

// The next eight are safe from any thread, and `function` owns what they return.

COF_API const char *cof_function_name(const cof_function_t *function);
/// `main(a: f64[m, 2], b: f64[3, 3]) -> f64[3*m, 6]`.
COF_API const char *cof_function_signature(const cof_function_t *function);
COF_API size_t cof_function_input_count(const cof_function_t *function);
COF_API size_t cof_function_result_count(const cof_function_t *function);
/// NULL if there is no such input.
COF_API const cof_leaf_t *cof_function_input(const cof_function_t *function, size_t index);
/// NULL if there is no such result.
COF_API const cof_leaf_t *cof_function_result(const cof_function_t *function, size_t index);
/// The callbacks that must be bound before a call.
COF_API size_t cof_function_callback_count(const cof_function_t *function);
/// NULL if there is no such callback.
COF_API const char *cof_function_callback_name(const cof_function_t *function, size_t index);

/// An error unless cof_function_signature() gives `signature`. Safe from any thread.
COF_API cof_error_t *cof_function_expect_signature(const cof_function_t *function, const char *signature);

/// Writes to `out_shape` a size for each axis of result `index`, and -1 where only the inputs' values decide
/// it. Safe from any thread.
COF_API cof_error_t *cof_function_result_shape(const cof_function_t *function, const cof_dl_tensor_t *inputs,
                                               size_t input_count, size_t index, int64_t *out_shape);

/// Calls `function` on inputs of any strides. The caller owns each of `out_results`, and frees it with
/// cof_dl_release(). They are on the host unless an input is on a device. `cancellation` may be NULL. Many
/// threads may call one function at once.
COF_API cof_error_t *cof_function_call(const cof_function_t *function, const cof_dl_tensor_t *inputs,
                                       size_t input_count, cof_dl_managed_t **out_results,
                                       size_t result_count, const cof_cancellation_t *cancellation);
/// The same for managed inputs, which stay the caller's.
COF_API cof_error_t *cof_function_call_managed(const cof_function_t *function,
                                               cof_dl_managed_t *const *inputs, size_t input_count,
                                               cof_dl_managed_t **out_results, size_t result_count,
                                               const cof_cancellation_t *cancellation);
/// Writes into the caller's `results`, which are contiguous, have the results' types, and overlap nothing.
/// Once warm it allocates nothing. Many threads may call one function at once.
COF_API cof_error_t *cof_function_call_into(const cof_function_t *function, const cof_dl_tensor_t *inputs,
                                            size_t input_count, const cof_dl_tensor_t *results,
                                            size_t result_count, const cof_cancellation_t *cancellation);
/// The same for bare row-major arrays, as generated headers call it. `sizes` has a value for each size symbol
/// and each `_` of the inputs, in the order in which they first stand alone.
COF_API cof_error_t *cof_function_call_sized(const cof_function_t *function, const int64_t *sizes,
                                             size_t size_count, const void *const *inputs, size_t input_count,
                                             void *const *results, size_t result_count,
                                             const cof_cancellation_t *cancellation);

// The rest needs the compiler: link `Cofactor::Cofactor` rather than `Cofactor::Runtime`.

/// The defaults. The caller owns `*out_options`. Threads may share options that none of them changes.
COF_API cof_error_t *cof_options_create(cof_options_t **out_options);
/// Copies one setting into `options`, which no other thread may be using. The names are `entry`, `target`,
/// `cpu`, `gpu_arch`, `optimize` and `cache` (`0` or `1`), and, each adding one more, `type` (`x: f64[6]`)
/// and `constant`
/// (`k=3`).
COF_API cof_error_t *cof_options_set(cof_options_t *options, const char *name, const char *value);
/// Copies the shape of the next input into `options`, which no other thread may be using. Given one for every
/// input, the code serves those shapes alone, and is faster.
COF_API cof_error_t *cof_options_add_shape(cof_options_t *options, size_t rank, const int64_t *shape);
/// Frees `options`, which may be NULL, on any thread.
COF_API void cof_options_release(cof_options_t *options);

/// Compiles a `.cof` program or a saved graph, or opens a `.so`. `options` may be NULL. The caller owns
/// `*out_function`. Safe from any thread.
COF_API cof_error_t *cof_compile_file(const char *path, const cof_options_t *options,
                                      cof_function_t **out_function);
/// The same for a program's text. `path`, which may be NULL, is shown in messages and is where imports start.
COF_API cof_error_t *cof_compile_source(const char *text, const char *path, const cof_options_t *options,
                                        cof_function_t **out_function);
/// Compiles the file `path` to the shared library `library_path`. `options` may be NULL. Safe from any
/// thread.
COF_API cof_error_t *cof_save_library(const char *path, const cof_options_t *options,
                                      const char *library_path);

#ifdef __cplusplus
}
#endif
