# Debian 12 and Ubuntu 24.04 package llhttp only as C sources, in node-llhttp.
find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp)
find_library(LLHTTP_LIBRARY llhttp)
if(LLHTTP_LIBRARY)
	add_library(llhttp INTERFACE)
	target_link_libraries(llhttp INTERFACE ${LLHTTP_LIBRARY})
elseif(LLHTTP_SOURCES)
	add_library(llhttp STATIC
		${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c ${LLHTTP_SOURCES}/llhttp.c)
	target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_SOURCES}/../include/llhttp)
	target_compile_options(llhttp PRIVATE -w)
else()
	message(FATAL_ERROR "There is no llhttp; install libllhttp-dev, or node-llhttp on Debian 12")
endif()
