foreach(example build_graph run_model)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tilefold::tilefold)
endforeach()
