# Defines fmt::fmt and nlohmann_json::nlohmann_json, from the system's packages or from a folder of
# headers that also has protozero's and xxHash's.
set(TILEFOLD_HEADERS "" CACHE PATH
  "A folder with fmt/, nlohmann/, protozero/ and xxhash.h, to use in place of the system's")

find_package(Threads REQUIRED)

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
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
endif()
