add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE tilefold::tilefold)
