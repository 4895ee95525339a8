add_executable(list_ops list_ops.cpp)
target_link_libraries(list_ops PRIVATE tilefold_internals)
add_test(NAME docs.ops COMMAND list_ops "${PROJECT_SOURCE_DIR}/docs/ops.md" --check)
