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
	# Version 9 is always strict, and version 8 only when it is asked to be.
	target_compile_options(llhttp PRIVATE -w -DLLHTTP_STRICT_MODE=1)
else()
	message(FATAL_ERROR "There is no llhttp; install libllhttp-dev, or node-llhttp on Debian 12")
endif()

vmm_library(http1 http1.c)
target_link_libraries(http1 PUBLIC base llhttp)
