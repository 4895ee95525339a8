# Also a project of its own, for an installed tilefold:
#   cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
cmake_minimum_required(VERSION 3.25)
project(examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilefold REQUIRED)
endif()

foreach(example build_graph.cpp run_model.cpp run_from_c.c)
  cmake_path(GET example STEM name)
  add_executable(${name} ${example})
  target_link_libraries(${name} PRIVATE tilefold::tilefold)
endforeach()
