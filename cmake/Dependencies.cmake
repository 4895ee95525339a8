# Defines fmt::fmt and nlohmann_json::nlohmann_json, from the system's packages or from a folder of
# headers that also has protozero's and xxHash's.
set(TILEFOLD_HEADERS "" CACHE PATH
  "A folder with fmt/, nlohmann/, protozero/ and xxhash.h, to use in place of the system's")

find_package(Threads REQUIRED)

# Configuring goes on after such an error, so that one run names all that is missing.
function(tilefold_need found what package)
  if(NOT ${found})
    message(SEND_ERROR "tilefold needs ${what}. On Debian or Ubuntu install ${package}.")
  endif()
endfunction()

if(TILEFOLD_HEADERS)
  foreach(header fmt/format.h nlohmann/json.hpp protozero/pbf_reader.hpp xxhash.h)
    if(NOT EXISTS "${TILEFOLD_HEADERS}/${header}")
      message(FATAL_ERROR "TILEFOLD_HEADERS is ${TILEFOLD_HEADERS}, which has no ${header}.")
    endif()
  endforeach()
  foreach(name fmt nlohmann_json)
    add_library(${name}::${name} INTERFACE IMPORTED)
    target_include_directories(${name}::${name} INTERFACE "${TILEFOLD_HEADERS}")
  endforeach()
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
elseif(TILEFOLD_RUNTIME_ONLY)
  # The headers are enough, and a cross compiler finds those of the machine that it runs on.
  add_library(fmt::fmt INTERFACE IMPORTED)
else()
  find_package(fmt QUIET)
  find_package(nlohmann_json QUIET)
  find_path(protozero_folder protozero/pbf_reader.hpp NO_CACHE)
  find_path(xxhash_folder xxhash.h NO_CACHE)
  tilefold_need(fmt_FOUND fmt libfmt-dev)
  tilefold_need(nlohmann_json_FOUND nlohmann-json nlohmann-json3-dev)
  tilefold_need(protozero_folder protozero libprotozero-dev)
  tilefold_need(xxhash_folder xxHash libxxhash-dev)
endif()
