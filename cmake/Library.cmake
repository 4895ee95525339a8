# libtilefold.so: all layers so far, and LLVM with its symbols hidden.
get_property(layers GLOBAL PROPERTY TILEFOLD_LAYERS)
add_library(tilefold SHARED)
add_library(tilefold::tilefold ALIAS tilefold)
target_link_libraries(tilefold PRIVATE ${layers} ${CMAKE_DL_LIBS})
target_include_directories(tilefold INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tilefold INTERFACE cxx_std_20)
set(exports "${CMAKE_CURRENT_LIST_DIR}/exports.map")
target_link_options(tilefold PRIVATE
  "LINKER:--version-script=${exports},--gc-sections,-Bsymbolic-functions,-z,nodelete")
set_target_properties(tilefold PROPERTIES LINK_DEPENDS "${exports}")
# It looks for the runtime beside itself.
add_dependencies(tilefold tilefold_runtime_archive)

# For the command, the Python package and the tests, which see the layers' headers too.
add_library(tilefold_internals INTERFACE)
target_include_directories(tilefold_internals INTERFACE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(tilefold_internals INTERFACE tilefold tilefold_options)

install(TARGETS tilefold EXPORT tilefold)
if(NOT SKBUILD)
  include(CMakePackageConfigHelpers)
  set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tilefold")
  write_basic_package_version_file(tilefoldConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(DIRECTORY include/tilefold TYPE INCLUDE)
  install(EXPORT tilefold NAMESPACE tilefold:: FILE tilefoldConfig.cmake
    DESTINATION "${package_folder}")
  install(FILES "${PROJECT_BINARY_DIR}/tilefoldConfigVersion.cmake" DESTINATION "${package_folder}")
endif()
