// Compiles a model that takes one float32 matrix, and runs it through the C interface.
//   build/examples/run_from_c softmax.onnx

#include <stdio.h>

#include "tilefold/c.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: run_from_c MODEL.onnx\n", stderr);
    return 2;
  }
  const char* options[] = {"threads=2", NULL};
  tilefold_model* model = NULL;
  const char* error = tilefold_compile(argv[1], options, &model);

  float row[] = {0, 1, 2};
  int64_t shape[] = {1, 3};
  const DLTensor x = {row, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  DLManagedTensor* y = NULL;
  if (!error) error = tilefold_run(model, &x, 1, &y, 1);
  tilefold_close(model);
  if (error) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }

  int64_t count = 1;
  for (int axis = 0; axis < y->dl_tensor.ndim; ++axis) count *= y->dl_tensor.shape[axis];
  for (int64_t i = 0; i < count; ++i) printf("%g ", ((const float*)y->dl_tensor.data)[i]);
  puts("");
  y->deleter(y);
  return 0;
}
