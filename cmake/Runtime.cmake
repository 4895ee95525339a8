# libtilefold_runtime.a, of which the linker takes into a compiled library what that needs.
foreach(layer IN LISTS runtime_layers)
  # Such a library depends on no libfmt. In all layers this would add minutes to the build.
  target_compile_definitions(${layer} PRIVATE FMT_HEADER_ONLY)
  target_compile_options(${layer} PRIVATE -ffunction-sections -fdata-sections)
  list(APPEND runtime_objects $<TARGET_OBJECTS:${layer}>)
endforeach()
add_library(tilefold_runtime_archive STATIC ${runtime_objects})
set_target_properties(tilefold_runtime_archive PROPERTIES
  OUTPUT_NAME tilefold_runtime EXPORT_NAME runtime LINKER_LANGUAGE CXX)
target_link_libraries(tilefold_runtime_archive INTERFACE stdc++ m)

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR tilefold)
endif()
install(TARGETS tilefold_runtime_archive EXPORT tilefold)
