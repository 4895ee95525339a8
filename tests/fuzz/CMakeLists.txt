# The fuzzers take the readers' objects and not the library, so that they need no more to be built.
set(readers support shape structured graph formats_common formats_onnx formats_mlir formats_tosa
  formats_npy)
list(TRANSFORM readers PREPEND tilefold_)
foreach(layer IN LISTS readers)
  # The mutators know the numbers that matter, so tracing comparisons is not worth its time.
  target_compile_options(${layer} PRIVATE -O1 -fsanitize=fuzzer-no-link
    -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
endforeach()

add_compile_options(-O1)
add_library(fuzz_harness OBJECT harness.cpp)
target_link_libraries(fuzz_harness PUBLIC tilefold_formats_common)
add_custom_target(fuzzers)
foreach(name onnx mlir npy assumption)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness ${readers} tilefold_routines)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
