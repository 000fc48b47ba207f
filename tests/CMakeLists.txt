set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)

if(VMM_SANITIZE)
	add_subdirectory(fuzz)
	add_subdirectory(unit)
else()
	# These run in a jail or in a guest, where a sanitizer cannot.
	add_subdirectory(guests)
	add_subdirectory(helpers)
	add_subdirectory(escape)
endif()
