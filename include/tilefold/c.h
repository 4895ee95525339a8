/* tilefold's C interface. A saved model's header has a copy of this one.
 *
 * A function that can fail returns NULL, or else a message that names the cause and stays valid
 * until the same thread's next failure. Any number of threads may use a model at once. */

#ifndef TILEFOLD_C_H
#define TILEFOLD_C_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */

#include <stddef.h>
#include <stdint.h>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#elif !defined(DLPACK_DLPACK_H_)
/* What is needed of DLPack. If you have its header under another name, include that first. */
enum { kDLCPU = 1 };
enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4 };

typedef struct {
  int32_t device_type, device_id;
} DLDevice;

typedef struct {
  uint8_t code, bits;
  uint16_t lanes;
} DLDataType;

typedef struct {
  void* data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t* shape;
  int64_t* strides; /* in elements; NULL if dense and row-major */
  uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(struct DLManagedTensor* self);
} DLManagedTensor;
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tilefold_model tilefold_model;

/* An input or output. It lives as long as its model. */
typedef struct {
  const char* name;
  DLDataType dtype;     /* all 0 if it depends on the call */
  int32_t ndim;         /* -1 if it depends on the call */
  const int64_t* shape; /* -1 for each size that does */
} tilefold_port;

/* These two are in libtilefold alone. `options` is NULL, or strings such as "threads=2" and then a
 * NULL. Compiling takes threads, output, assume, assume_finite, precompile, isa, entry and device;
 * loading takes threads and weights. */
const char* tilefold_compile(const char* path, const char* const* options, tilefold_model** model);
const char* tilefold_load(const char* path, const char* const* options, tilefold_model** model);

/* NULL past the last. */
const tilefold_port* tilefold_input(const tilefold_model* model, size_t index);
const tilefold_port* tilefold_output(const tilefold_model* model, size_t index);

/* The inputs are in host memory, with any strides, and are never written. Each output is dense, and
 * the caller's until it calls that tensor's deleter. After a failure they are all NULL. */
const char* tilefold_run(const tilefold_model* model, const DLTensor* inputs, size_t input_count,
                         DLManagedTensor** outputs, size_t output_count);

/* Takes NULL too. Outputs stay valid. */
void tilefold_close(tilefold_model* model);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
