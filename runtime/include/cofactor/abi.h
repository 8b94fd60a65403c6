// The contract between generated code and the runtime: one versioned table of C functions.
// Entries are only ever appended, so code compiled for an older version runs on a newer runtime.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COF_ABI_VERSION 2
#define COF_LIBRARY_VERSION 1
#define COF_LIBRARY_MAGIC "COFACTOR"
#define COF_FAULT_VALUES 255
#define COF_DECLINED 2
#define COF_CANCELLED "error: the call was cancelled"

typedef enum cof_dtype_t {
  COF_BOOL, ///< One byte, 0 or 1.
  COF_I8,
  COF_I16,
  COF_I32,
  COF_I64,
  COF_U8,
  COF_U16,
  COF_U32,
  COF_U64,
  COF_F32,
  COF_F64,
} cof_dtype_t;

typedef enum cof_semiring_t { COF_REAL, COF_LOG, COF_MAX } cof_semiring_t;

/// What `gemm` does with its sums. The last two are for COF_REAL alone.
typedef enum cof_product_t {
  COF_PRODUCT_PLAIN,
  /// They are added to what the result holds.
  COF_PRODUCT_ADDED,
  /// They are known to be symmetric, so either triangle may be copied from the other.
  COF_PRODUCT_SYMMETRIC,
} cof_product_t;

/// Flags that code for a CPU may add to a cof_product_t. Each names zeros of an operand whose product with
/// inf or NaN is 0: all of them, or only -0.
typedef enum cof_zeros_t {
  COF_ZEROS_OF_A = 4,
  COF_NEGATIVE_ZEROS_OF_A = 8,
  COF_ZEROS_OF_B = 16,
  COF_NEGATIVE_ZEROS_OF_B = 32,
} cof_zeros_t;

/// How far the outermost loop of a call is. Each field is written with a relaxed atomic store.
typedef struct cof_progress_t {
  /// Tells the function's loops apart, and is 0 outside them.
  int64_t loop;
  /// Iterations. `total` is 0 if it is not known.
  int64_t done, total;
} cof_progress_t;

/// The state of one thread in one call. The runtime's own fields follow this header.
typedef struct cof_context_t {
  const struct cof_table_t *table;
  /// Never NULL. Another thread makes it nonzero to end the call. Long loops read it, with a relaxed atomic
  /// load, and then fail with the message COF_CANCELLED.
  const int32_t *cancelled;
  /// Never NULL.
  cof_progress_t *progress;
} cof_context_t;

/// A row-major contiguous tensor, aligned to its element size. Generated code never writes to an input.
typedef struct cof_input_t {
  const void *data;
  const int64_t *shape;
} cof_input_t;

/// A vector that grows. All zeros is an empty one.
typedef struct cof_tape_t {
  int64_t length;
  /// The runtime's own.
  void *first, *last;
} cof_tape_t;

/// A compiled function. The caller has checked the inputs against its signature. Returns 0, or 1 with a
/// fault recorded in `context`, in which case the runtime reclaims all that the call allocated.
typedef int64_t (*cof_entry_t)(cof_context_t *context, const cof_input_t *inputs);

/// What a compiled library exports as `cof_library`, and an object file as `NAME_library`. It needs no symbol
/// of the runtime. Every later version keeps the first three fields.
typedef struct cof_library_t {
  /// COF_LIBRARY_MAGIC, without a NUL.
  char magic[8];
  /// COF_LIBRARY_VERSION and COF_ABI_VERSION of the compiler.
  int64_t version, abi_version;
  /// The signature, and what the code needs of the machine, as text.
  const char *description;
  cof_entry_t entry;
} cof_library_t;

/// Runs iterations [begin, end) of a parallel loop, in order. Returns as cof_entry_t does.
typedef int64_t (*cof_task_t)(cof_context_t *context, const void *closure, int64_t begin, int64_t end);

/// One simulated thread of `cuda-sim`. The simulator's own fields follow this header.
typedef struct cof_sim_thread_t {
  const struct cof_sim_table_t *table;
  int64_t thread, block, threads, blocks;
  /// The device address of the block's shared memory.
  void *shared;
} cof_sim_thread_t;

typedef enum cof_access_t { COF_READ, COF_WRITE, COF_ATOMIC } cof_access_t;

/// What a simulated thread calls where a real one has an instruction. After a fault these do not return.
typedef struct cof_sim_table_t {
  /// Where the `bytes` (1, 2, 4 or 8) at a device address really are. `kind` is a cof_access_t.
  void *(*access)(cof_sim_thread_t *, const void *address, int64_t bytes, int64_t kind);
  /// Waits for the threads of the block that have not ended. They must all wait at the same `place`.
  void (*barrier)(cof_sim_thread_t *, int64_t place);
  /// The `bits` that the thread `thread ^ mask` of the same warp gives to this call.
  int64_t (*shuffle)(cof_sim_thread_t *, int64_t bits, int64_t mask);
} cof_sim_table_t;

/// The strings keep their addresses as long as the code lives. The struct itself lasts for one launch.
typedef struct cof_kernel_t {
  const char *name;
  /// For `cuda`, the module that holds all the function's kernels, and else NULL.
  const char *ptx;
  /// For `cuda-sim`, the code of one thread, and else NULL.
  void (*simulate)(cof_sim_thread_t *, const int64_t *arguments);
  /// The messages of all the function's kernels, each ended by a NUL.
  const char *messages;
  int64_t argument_count, shared_bytes;
  /// Whether it has a barrier or a shuffle.
  int64_t cooperates;
} cof_kernel_t;

/// Device memory in which kernels record a fault. It starts as zeros. Of the threads that fail in one launch,
/// the one with the least key (48 bits) wins: each takes the atomic maximum with `~key << 16 | piece`.
typedef struct cof_faults_t {
  /// The number of the launch that failed. Later kernels see it, and do nothing.
  uint64_t launch;
  /// The message's offset in `messages`, and then its values, in 16-bit pieces from the lowest up.
  uint64_t pieces[COF_FAULT_VALUES + 1][4];
} cof_faults_t;

/// Every integer is an int64_t. A function that returns one gives 0, or 1 after it recorded a fault; one that
/// returns a pointer gives NULL after it recorded a fault. Strides count elements and have any sign.
///
/// A `message` is a whole rendered diagnostic, in which `{0}`, `{1}`, ... stand for values, and `{{` and `}}`
/// for braces. A `site` is a message whose `{0}` the runtime fills with its own words. A message starts with
/// `FILE:LINE:COLUMN: error: `, or with `error: ` if it has no place. It ends with a line
/// `FILE:LINE:COLUMN: note: in the call to ...` for each call that led there.
///
/// In code for a device, the elements of all tensors are in device memory, and work is queued in order. There
/// a library routine may give COF_DECLINED, having changed nothing, and the code then runs a kernel of its
/// own.
typedef struct cof_table_t {
  int64_t version;

  /// Records a fault. Of the faults of one parallel loop, that of the lowest iteration is reported.
  void (*fail)(cof_context_t *, const char *message, const int64_t *values);
  /// Writes `format` and a newline to standard error in one piece. `{i}` stands for tensor i, printed as
  /// NumPy would. `types` holds, for each of the `count` tensors in turn, its dtype, its rank and its sizes.
  void (*print)(cof_context_t *, const char *format, int64_t count, const void *const *data,
                const int64_t *types);

  /// Workspace from this thread's arena, aligned to 64 bytes, and not NULL even if it is empty.
  void *(*allocate)(cof_context_t *, const char *site, int64_t dtype, int64_t rank, const int64_t *shape);
  /// Hands workspace back, in any order, to the context that it came from.
  void (*release)(cof_context_t *, void *data);
  /// The memory of result `index`. `shape` gives only its amount: set_result_shape() follows.
  void *(*allocate_result)(cof_context_t *, const char *site, int64_t dtype, int64_t rank,
                           const int64_t *shape, int64_t index);
  void (*set_result_shape)(cof_context_t *, int64_t index, const int64_t *shape);

  /// Runs `task` over [0, count), on several threads if that pays and this is not already a parallel task.
  /// `cost` estimates the cycles of one iteration. Ranges start at multiples of `align` where count is large
  /// enough to keep the threads busy all the same.
  int64_t (*parallel_for)(cof_context_t *, cof_task_t task, const void *closure, int64_t count, int64_t cost,
                          int64_t align);

  // Code of version 1 calls the first seven library routines through these entries. Each is `routine`, below,
  // with its arguments written out.

  int64_t (*gemm)(cof_context_t *, const char *site, int64_t dtype, int64_t semiring, int64_t batch,
                  int64_t m, int64_t n, int64_t k, const void *a, int64_t a_batch_stride,
                  int64_t a_row_stride, int64_t a_column_stride, const void *b, int64_t b_batch_stride,
                  int64_t b_row_stride, int64_t b_column_stride, void *c, int64_t form);
  int64_t (*lu)(cof_context_t *, const char *site, int64_t dtype, int64_t n, void *a, int64_t *pivots);
  int64_t (*cholesky)(cof_context_t *, const char *site, int64_t dtype, int64_t n, void *a);
  int64_t (*triangular_solve)(cof_context_t *, const char *site, int64_t dtype, int64_t n, int64_t k,
                              const void *a, int64_t row_stride, int64_t column_stride, int64_t lower,
                              int64_t unit, void *b);
  int64_t (*qr)(cof_context_t *, const char *site, int64_t dtype, int64_t m, int64_t n, const void *a,
                int64_t row_stride, int64_t column_stride, int64_t inner, void *q, void *r);
  int64_t (*eigh)(cof_context_t *, const char *site, int64_t dtype, int64_t n, const void *a,
                  int64_t row_stride, int64_t column_stride, int64_t with_vectors, void *values,
                  void *vectors);
  int64_t (*svd)(cof_context_t *, const char *site, int64_t dtype, int64_t m, int64_t n, const void *a,
                 int64_t row_stride, int64_t column_stride, int64_t with_vectors, int64_t complete,
                 void *values, void *u, void *vt);

  /// Adds `count` elements to the end of a tape, in this context's workspace.
  int64_t (*tape_append)(cof_context_t *, const char *site, cof_tape_t *tape, const void *data, int64_t dtype,
                         int64_t count);
  /// Moves all the `count` elements of a tape to `data`, and releases its workspace.
  int64_t (*tape_drain)(cof_context_t *, const char *site, cof_tape_t *tape, void *data, int64_t dtype,
                        int64_t count);

  // The next three are only for devices.

  /// Queues `blocks` of `threads` each. No blocks is no work. Each of the kernel's arguments starts one of
  /// the 8-byte slots of `arguments`. The runtime fills the first two, with the address of a cof_faults_t and
  /// the number of this launch, which is not 0.
  int64_t (*launch)(cof_context_t *, const char *site, const cof_kernel_t *kernel, int64_t blocks,
                    int64_t threads, int64_t *arguments);
  /// Copies device memory to the host once all that was queued has run, or reports a kernel's fault.
  int64_t (*fetch)(cof_context_t *, const char *site, const void *data, int64_t bytes, void *host);
  /// A device copy of one of the code's constants, made once. It is not NULL even if it is empty.
  const void *(*constant)(cof_context_t *, const char *site, const void *data, int64_t bytes);

  // The rest came with version 2.

  /// Runs the library routine with this `number`, whose floats have the `dtype` COF_F32 or COF_F64. `slots`
  /// holds its arguments in order: an integer, or the address of a buffer, which is followed by its strides
  /// if it is only read. The routines are listed in runtime/routines/Routines.def of Cofactor's source. A new
  /// one needs no new version of this table, since a library's description names those that it calls.
  int64_t (*routine)(cof_context_t *, const char *site, int64_t number, int64_t dtype, const int64_t *slots);
  /// Runs the function that the host has bound to the callback `name`. `data` and `types` describe its
  /// arguments and then its results, in the way of `print`. A parallel task must not call this.
  int64_t (*callback)(cof_context_t *, const char *site, const char *name, int64_t argument_count,
                      int64_t result_count, void *const *data, const int64_t *types);
} cof_table_t;

#ifdef __cplusplus
}
#endif
