pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(unit ${sources})
target_link_libraries(unit PRIVATE
	PkgConfig::check cli checker devices edit proxy serve_parsers session snapshot stack supervisor)
target_compile_definitions(unit PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures/")
