pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(unit ${sources})
target_link_libraries(unit PRIVATE PkgConfig::check cli copy devices relay stack supervisor)
