find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package "${PROJECT_BINARY_DIR}/python/tilefold")
nanobind_add_module(tilefold_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tilefold
  native/arrays.cpp native/cuda_arrays.cpp native/module.cpp native/recording.cpp
  native/sources.cpp)
target_link_libraries(tilefold_python PRIVATE tilefold_internals Python::NumPy)
target_compile_definitions(tilefold_python PRIVATE TILEFOLD_VERSION="${PROJECT_VERSION}")
target_link_options(tilefold_python PRIVATE "LINKER:--exclude-libs,ALL,--gc-sections")
set_target_properties(tilefold_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN")

# With these links the build folder holds a package that can be imported as it is.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/tilefold"
  tilefold/*.py tilefold/*.pyi tilefold/py.typed)
foreach(file IN LISTS files)
  get_filename_component(folder "${package}/${file}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tilefold/${file}" "${package}/${file}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS tilefold_python LIBRARY DESTINATION tilefold)
else()
  # PyTorch finds its back ends in the metadata that an installer would write.
  set(metadata "${package}-${PROJECT_VERSION}.dist-info")
  file(WRITE "${metadata}/METADATA"
    "Metadata-Version: 2.1\nName: tilefold\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE "${metadata}/entry_points.txt"
    "[torch_dynamo_backends]\ntilefold = tilefold._torch.backend:compile_graph\n")
endif()
