find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*_test.cpp")

add_executable(tilefold_tests ${sources})
set_target_properties(tilefold_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  get_filename_component(folder "${source}" DIRECTORY)
  get_filename_component(group "${folder}" NAME)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
endforeach()
target_link_libraries(tilefold_tests PRIVATE tilefold_internals tilefold_formats_npy GTest::gtest_main)
add_test(NAME tilefold_tests COMMAND tilefold_tests)
set_tests_properties(tilefold_tests PROPERTIES
  ENVIRONMENT "TILEFOLD_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")
