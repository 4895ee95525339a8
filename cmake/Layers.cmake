# A layer is one folder under src/. It sees its own headers and those of the layers it names, so an
# include that points the wrong way fails the build.
function(tilefold_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES;WITHOUT")
  string(REPLACE "/" "_" name "${folder}")
  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  get_filename_component(parent "${view}/${folder}" DIRECTORY)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/src/${folder}" "${view}/${folder}" SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp")
  foreach(file IN LISTS layer_WITHOUT)
    list(REMOVE_ITEM sources "${PROJECT_SOURCE_DIR}/src/${folder}/${file}")
  endforeach()
  add_library(tilefold_${name} OBJECT ${sources})
  target_include_directories(tilefold_${name} PUBLIC "${view}")
  list(TRANSFORM layer_USES REPLACE "/" "_")
  list(TRANSFORM layer_USES PREPEND tilefold_)
  target_link_libraries(tilefold_${name} PUBLIC tilefold_options ${layer_USES}
                                         PRIVATE ${layer_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY TILEFOLD_LAYERS tilefold_${name})
endfunction()
