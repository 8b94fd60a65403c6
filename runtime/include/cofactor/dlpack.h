/* DLPack's tensors, version 1. These structs have the layouts of those in <dlpack/dlpack.h> but other names,
   so the two headers can be included in either order. If that one comes first, the names here stand for its
   types. Otherwise cast the pointers. */
#pragma once

#include <stdint.h>

#define COF_DL_MAJOR_VERSION 1
#define COF_DL_MINOR_VERSION 0
/* The `device_type` of host memory, of a GPU's, and of the simulated device's, which is DLPack's kDLExtDev.
 */
#define COF_DL_CPU 1
#define COF_DL_CUDA 2
#define COF_DL_SIMULATED 12
/* The `code` of a dtype. */
#define COF_DL_INT 0
#define COF_DL_UINT 1
#define COF_DL_FLOAT 2
#define COF_DL_BOOL 6

#ifdef DLPACK_DLPACK_H_
typedef DLTensor cof_dl_tensor_t;
#else
/** DLTensor. It owns nothing. */
typedef struct cof_dl_tensor_t {
  void *data;
  struct {
    int32_t device_type, device_id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t *shape;
  /** In elements. NULL means row-major. */
  int64_t *strides;
  uint64_t byte_offset;
} cof_dl_tensor_t;
#endif

#if defined(DLPACK_MAJOR_VERSION) && DLPACK_MAJOR_VERSION == COF_DL_MAJOR_VERSION
typedef struct DLManagedTensorVersioned cof_dl_managed_t;
#else
/** DLManagedTensorVersioned. Its owner calls `deleter` once, unless that is NULL. */
typedef struct cof_dl_managed_t {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct cof_dl_managed_t *self);
  uint64_t flags;
  cof_dl_tensor_t dl_tensor;
} cof_dl_managed_t;
#endif
