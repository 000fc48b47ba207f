# tools/escape builds the target `escape`, and links each probe into the programs that it is for.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/escape)

file(GLOB probes CONFIGURE_DEPENDS jail/*.c jail/*/*.c)
add_library(escape OBJECT EXCLUDE_FROM_ALL ${probes})
target_include_directories(escape PRIVATE jail)
target_link_libraries(escape PRIVATE gateway monitor)

file(GLOB guests CONFIGURE_DEPENDS driver/*/guest.c)
foreach(source IN LISTS guests)
	string(REGEX REPLACE ".*/([^/]+)/guest.c" "\\1" name ${source})
	bare_guest(driver-${name} ${source})
	set_target_properties(driver-${name} PROPERTIES OUTPUT_NAME ${name} EXCLUDE_FROM_ALL ON)
	target_include_directories(driver-${name} PRIVATE driver)
	add_dependencies(escape driver-${name})
endforeach()
