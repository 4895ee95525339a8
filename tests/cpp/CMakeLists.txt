find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*_test.cpp")
get_property(layers GLOBAL PROPERTY TILEFOLD_LAYERS)

add_executable(tilefold_tests ${sources})
target_link_libraries(tilefold_tests PRIVATE ${layers} GTest::gtest_main)
add_test(NAME tilefold_tests COMMAND tilefold_tests)
