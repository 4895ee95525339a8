# Embeds the files of `explain`'s page in the driver. The scripts share one scope, in this order.
function(tilefold_embed_page target)
  function(read_into variable)
    set(all "")
    foreach(name IN LISTS ARGN)
      set(path "${PROJECT_SOURCE_DIR}/src/driver/page/${name}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
      file(READ "${path}" text)
      string(APPEND all "${text}")
    endforeach()
    set(${variable} "${all}" PARENT_SCOPE)
  endfunction()

  read_into(style page.css drawing.css)
  read_into(scripts dom.js model.js groups.js layout.js drawing.js viewport.js table.js code.js
    details.js main.js)
  read_into(skeleton page.html)
  string(CONFIGURE "${skeleton}" page @ONLY)
  file(CONFIGURE OUTPUT page_template.cpp @ONLY CONTENT [[
#include "driver/page/template.h"
const std::string_view tilefold::page::kTemplate = R"page(@page@)page";
]])
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp")
endfunction()
