vmm_library(locate locate.c)
target_link_libraries(locate PUBLIC base)

set(installed_libexec ${CMAKE_INSTALL_FULL_LIBEXECDIR}/vmm)
file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${installed_libexec})
file(RELATIVE_PATH from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${installed_libexec})
target_compile_definitions(locate PRIVATE
	LIBEXEC_FROM_PROGRAMS="${from_programs}" LIBEXEC_FROM_LIBRARIES="${from_libraries}")
configure_file(libexec.c.in libexec.c @ONLY)
add_library(libexec OBJECT ${CMAKE_CURRENT_BINARY_DIR}/libexec.c)
