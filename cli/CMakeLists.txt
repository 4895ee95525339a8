add_executable(tilefold_cli commands.cpp compare.cpp inputs.cpp json.cpp main.cpp)
target_link_libraries(tilefold_cli PRIVATE tilefold_internals tilefold_formats_npy)
target_compile_definitions(tilefold_cli PRIVATE TILEFOLD_VERSION="${PROJECT_VERSION}")
set_target_properties(tilefold_cli PROPERTIES
  OUTPUT_NAME tilefold RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

find_package(CLI11 QUIET)
tilefold_need(CLI11_FOUND CLI11 libcli11-dev)
target_link_libraries(tilefold_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

if(SKBUILD)
  # The `tilefold` that pip writes runs this one.
  set(CMAKE_INSTALL_BINDIR tilefold/bin)
endif()
file(RELATIVE_PATH to_library "/${CMAKE_INSTALL_BINDIR}" "/${CMAKE_INSTALL_LIBDIR}")
set_target_properties(tilefold_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")
install(TARGETS tilefold_cli RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
