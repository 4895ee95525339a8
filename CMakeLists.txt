cmake_minimum_required(VERSION 3.22)
project(tilefold VERSION 0.1.0 LANGUAGES C CXX)

set(venv "${PROJECT_SOURCE_DIR}/.venv")
if(NOT SKBUILD AND EXISTS "${venv}/bin/python")
  set(Python_EXECUTABLE "${venv}/bin/python" CACHE FILEPATH "The Python to build the package for")
  option(TILEFOLD_PYTHON "Build the Python package" ON)
endif()
option(TILEFOLD_PYTHON "Build the Python package" OFF)
option(TILEFOLD_CLI "Build the tilefold command" ON)
option(TILEFOLD_LLVM "Use LLVM, without which models run only on GPUs" ON)
option(TILEFOLD_RUNTIME_ONLY "Build only the runtime, which the object file of a model links with" OFF)
option(TILEFOLD_TESTS "Build the C++ tests and the C++ example" OFF)
option(TILEFOLD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TILEFOLD_UNITY "Compile each layer as one file, which reads the headers once" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# The time goes to generated code, so more than -O2 only makes the build longer.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(TILEFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  # The instrumentation misleads this warning.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ${TILEFOLD_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/Dependencies.cmake)
include(GNUInstallDirs)

add_library(tilefold_options INTERFACE)
target_include_directories(tilefold_options INTERFACE include)
target_link_libraries(tilefold_options INTERFACE fmt::fmt)
# The evaluator is the reference, so the host compiler may not fuse its multiplies and adds.
target_compile_options(tilefold_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/Layers.cmake)
include(cmake/Page.cmake)

# The runtime, which a compiled library carries with it.
tilefold_layer(support)
tilefold_layer(shape USES support)
tilefold_layer(routines USES support)
# These two compile the same headers, each for its own processors.
set_source_files_properties(src/routines/avx2.cpp src/routines/baseline.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
tilefold_layer(runtime USES shape routines)
set(runtime_layers tilefold_support tilefold_shape tilefold_routines tilefold_runtime)
include(cmake/Runtime.cmake)
if(TILEFOLD_RUNTIME_ONLY)
  return()
endif()

# The compiler.
tilefold_layer(structured USES shape routines)
tilefold_layer(fuse USES structured)
tilefold_layer(tile USES fuse runtime)
tilefold_layer(backend/common USES tile)
if(TILEFOLD_LLVM)
  include(cmake/Llvm.cmake)
  tilefold_layer(backend/cpu USES backend/common LIBRARIES tilefold_llvm WITHOUT without_llvm.cpp)
else()
  tilefold_layer(backend/cpu USES backend/common WITHOUT llvm.cpp)
endif()
tilefold_layer(backend/gpu USES backend/common)
tilefold_layer(graph USES structured)
tilefold_layer(formats/linalg USES structured)
tilefold_layer(formats/mlir USES support)
tilefold_layer(formats/common USES graph)
tilefold_layer(formats/onnx USES formats/common)
tilefold_layer(formats/onnx_export USES graph)
tilefold_layer(formats/tosa USES formats/common formats/mlir)
tilefold_layer(formats/traced USES formats/common)
tilefold_layer(driver USES formats/linalg formats/onnx formats/onnx_export formats/tosa
  formats/traced backend/cpu backend/gpu LIBRARIES nlohmann_json::nlohmann_json)
tilefold_embed_page(tilefold_driver)
include(cmake/Library.cmake)

# Only the command reads NumPy's files, so the library needs no libzip.
if(TILEFOLD_CLI OR TILEFOLD_TESTS)
  find_library(TILEFOLD_LIBZIP zip REQUIRED DOC "libzip, for .npz files")
  tilefold_layer(formats/npy USES support LIBRARIES "${TILEFOLD_LIBZIP}")
endif()

if(TILEFOLD_CLI)
  add_subdirectory(cli)
endif()
if(TILEFOLD_PYTHON)
  add_subdirectory(python)
endif()
if(TILEFOLD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests/cpp)
  add_subdirectory(tools)
endif()
