# Texts that are compiled into the driver.
function(tilefold_read variable folder)
  set(all "")
  foreach(name IN LISTS ARGN)
    set(path "${PROJECT_SOURCE_DIR}/${folder}/${name}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(APPEND all "${text}")
  endforeach()
  set(${variable} "${all}" PARENT_SCOPE)
endfunction()

# The C interface, for the header of each saved model.
function(tilefold_embed_c_header target)
  tilefold_read(header include/tilefold c.h)
  string(REGEX REPLACE "/\\* NOLINT[^\n]*\n\n" "" header "${header}")
  file(CONFIGURE OUTPUT c_interface_text.cpp @ONLY CONTENT [[
#include "driver/saving/header.h"
const std::string_view tilefold::kCInterface = R"header(@header@)header";
]])
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/c_interface_text.cpp")
endfunction()

# The files of `explain`'s page. The scripts share one scope, in this order.
function(tilefold_embed_page target)
  tilefold_read(style src/driver/page page.css drawing.css)
  tilefold_read(scripts src/driver/page dom.js model.js groups.js layout.js drawing.js viewport.js
    table.js code.js details.js main.js)
  tilefold_read(skeleton src/driver/page page.html)
  string(CONFIGURE "${skeleton}" page @ONLY)
  file(CONFIGURE OUTPUT page_template.cpp @ONLY CONTENT [[
#include "driver/page/template.h"
const std::string_view tilefold::page::kTemplate = R"page(@page@)page";
]])
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp")
endfunction()
