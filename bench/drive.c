// Calls a saved model on the tensors from standard input, until that ends. saved.py builds it with
// the model's header, and with OPEN as the function that opens the model.
//
// A call is the seconds to go on for, as a double, and then the inputs. The answer is the fastest
// time and then the outputs. A tensor is its rank and sizes, as int64, and then its elements.

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMostTensors = 64, kMostRank = 32 };

static void check(const char* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", error);
  exit(1);
}

static void take(void* into, size_t bytes) {
  check(fread(into, 1, bytes, stdin) == bytes ? NULL : "the input is cut short");
}

static size_t bytes_of(const DLTensor* tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis) bytes *= tensor->shape[axis];
  return bytes;
}

static DLTensor read_tensor(DLDataType type, int64_t* shape) {
  int64_t rank = 0;
  take(&rank, sizeof rank);
  take(shape, rank * sizeof *shape);
  DLTensor tensor = {NULL, {kDLCPU, 0}, (int32_t)rank, type, shape, NULL, 0};
  tensor.data = malloc(bytes_of(&tensor));
  take(tensor.data, bytes_of(&tensor));
  return tensor;
}

static void write_tensor(const DLTensor* tensor) {
  const int64_t rank = tensor->ndim;
  fwrite(&rank, sizeof rank, 1, stdout);
  fwrite(tensor->shape, sizeof *tensor->shape, rank, stdout);
  fwrite(tensor->data, 1, bytes_of(tensor), stdout);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  (void)argc;
  tilefold_model* model = NULL;
  check(OPEN((const char* const*)argv + 1, &model));
  size_t input_count = 0, output_count = 0;
  while (tilefold_input(model, input_count)) ++input_count;
  while (tilefold_output(model, output_count)) ++output_count;
  if (input_count > kMostTensors || output_count > kMostTensors) check("too many tensors");

  DLTensor inputs[kMostTensors];
  int64_t shapes[kMostTensors][kMostRank];
  DLManagedTensor* outputs[kMostTensors];
  for (double seconds = 0; fread(&seconds, sizeof seconds, 1, stdin) == 1;) {
    for (size_t i = 0; i < input_count; ++i)
      inputs[i] = read_tensor(tilefold_input(model, i)->dtype, shapes[i]);
    double fastest = 1e9;
    for (const double end = now() + seconds;;) {
      const double start = now();
      check(tilefold_run(model, inputs, input_count, outputs, output_count));
      const double finish = now();
      if (finish - start < fastest) fastest = finish - start;
      if (finish >= end) break;
      for (size_t i = 0; i < output_count; ++i) outputs[i]->deleter(outputs[i]);
    }
    fwrite(&fastest, sizeof fastest, 1, stdout);
    for (size_t i = 0; i < output_count; ++i) {
      write_tensor(&outputs[i]->dl_tensor);
      outputs[i]->deleter(outputs[i]);
    }
    fflush(stdout);
    for (size_t i = 0; i < input_count; ++i) free(inputs[i].data);
  }
  tilefold_close(model);
  return 0;
}
