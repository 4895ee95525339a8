# Defines `tilefold_llvm`: the C API of LLVM, version 19 to 22. It asks llvm-config, since
# LLVM's own CMake package wants the development files of libraries that tilefold never uses.
find_program(TILEFOLD_LLVM_CONFIG
  NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config
  DOC "The llvm-config of the LLVM to use")

function(tilefold_find_llvm)
  foreach(question version includedir libdir)
    execute_process(COMMAND "${TILEFOLD_LLVM_CONFIG}" --${question}
      OUTPUT_VARIABLE ${question} OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endforeach()
  string(REGEX MATCH "^[0-9]+" major "${version}")
  find_library(library NAMES LLVM-${major} LLVM PATHS "${libdir}" NO_DEFAULT_PATH NO_CACHE)
  if(NOT major MATCHES "^(19|20|21|22)$" OR NOT library OR NOT EXISTS "${includedir}/llvm-c/Core.h")
    unset(TILEFOLD_LLVM_CONFIG CACHE)
    message(SEND_ERROR
      "tilefold needs the headers and shared library of LLVM 19 to 22. On Debian or Ubuntu install "
      "llvm-22-dev or llvm-19-dev; elsewhere pass -DTILEFOLD_LLVM_CONFIG=/path/to/llvm-config. "
      "For GPUs alone, pass -DTILEFOLD_LLVM=OFF.")
    return()
  endif()
  message(STATUS "Using LLVM ${version}: ${library}")
  add_library(tilefold_llvm INTERFACE)
  target_include_directories(tilefold_llvm SYSTEM INTERFACE "${includedir}")

  # LLVM's shared library takes 45 MB of a process's memory as soon as it is loaded, and its symbols
  # could clash with those of another LLVM. So it is only for where the parts are not to be had.
  execute_process(
    COMMAND "${TILEFOLD_LLVM_CONFIG}" --link-static --libfiles x86codegen aarch64codegen orcjit
      irreader linker
    OUTPUT_VARIABLE parts OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  separate_arguments(parts)
  find_library(zlib z NO_CACHE)
  find_library(zstd zstd NO_CACHE)
  if(parts AND zlib AND zstd)
    set(library ${parts} "${zlib}" "${zstd}")
  endif()
  target_link_libraries(tilefold_llvm INTERFACE ${library})
endfunction()

tilefold_find_llvm()
