cmake_minimum_required(VERSION 3.20)
project(vmm VERSION 0.1.0 LANGUAGES C)

option(VMM_CORE_ONLY "Leave out images, copies, the gateway, the diff and the front ends" OFF)
option(VMM_TESTS "Build the tests, which need Check" OFF)
option(VMM_SANITIZE "Build with ASan and UBSan, for the unit tests and the fuzzers" OFF)
option(VMM_COVERAGE "With VMM_SANITIZE, count the lines that run, for llvm-cov" OFF)
option(VMM_WERROR "Make warnings errors, as our own checks do" OFF)
if(VMM_CORE_ONLY AND VMM_TESTS)
	message(FATAL_ERROR "The tests need every part, so VMM_TESTS cannot go with VMM_CORE_ONLY")
endif()
if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(CheckPIESupported)
include(GNUInstallDirs)
check_pie_supported()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
	-Wall -Wextra -Wconversion -Wshadow -Wvla -Wformat=2 -Wmissing-prototypes
	$<$<BOOL:${VMM_WERROR}>:-Werror>
	-fstack-protector-strong -fstack-clash-protection -fcf-protection
	-UNDEBUG -fno-strict-aliasing -ffunction-sections -fdata-sections)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed)
if(VMM_SANITIZE)
	add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
		"$<$<BOOL:${VMM_COVERAGE}>:-fprofile-instr-generate;-fcoverage-mapping>")
	add_link_options(-fsanitize=address,undefined $<$<BOOL:${VMM_COVERAGE}>:-fprofile-instr-generate>)
else()
	add_compile_options(-U_FORTIFY_SOURCE $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED libxxhash)
if(NOT VMM_CORE_ONLY)
	pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
	pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
	pkg_check_modules(ext2fs REQUIRED IMPORTED_TARGET ext2fs com_err)
	pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl)
	pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.85)
endif()

# Fedora and Arch have no archives of most libraries.
find_library(jansson_archive libjansson.a)
string(COMPARE NOTEQUAL ${jansson_archive} jansson_archive-NOTFOUND has_archives)
option(VMM_STATIC "Link what each start runs statically: vmm, supervisor, session and monitor"
	${has_archives})

# vmm_small_library(NAME MODULE LIBRARY): PkgConfig::NAME, from its archive if VMM_STATIC is on.
function(vmm_small_library name module library)
	pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${module})
	if(NOT VMM_STATIC OR VMM_SANITIZE)
		return()
	endif()
	find_library(${name}_archive lib${library}.a HINTS ${${name}_LIBDIR})
	if(NOT ${name}_archive)
		message(FATAL_ERROR "There is no lib${library}.a; install it, or give -DVMM_STATIC=OFF")
	endif()
	set_target_properties(PkgConfig::${name} PROPERTIES INTERFACE_LINK_LIBRARIES ${${name}_archive})
endfunction()

vmm_small_library(capng libcap-ng cap-ng)
vmm_small_library(uring liburing uring)
vmm_small_library(seccomp libseccomp seccomp)
vmm_small_library(jansson jansson jansson)
vmm_small_library(yaml yaml-0.1 yaml)
vmm_small_library(sodium libsodium sodium)
if(NOT VMM_CORE_ONLY)
	vmm_small_library(crypto libcrypto crypto) # for programs that need only SHA256_Update()
endif()

# To load shared libraries takes longer than all else that these do to start. A call that would
# still load one, such as getpwnam(), makes the linker warn.
function(vmm_start_quickly name)
	if(VMM_STATIC AND NOT VMM_SANITIZE)
		target_link_options(${name} PRIVATE $<$<BOOL:${VMM_WERROR}>:LINKER:--fatal-warnings>)
		target_link_libraries(${name} PRIVATE -static-pie) # as an option, -pie would follow it
	endif()
endfunction()

# A folder's headers are visible only to the targets that link its library.
function(vmm_library name)
	add_library(${name} STATIC ${ARGN})
	target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

set(VMM_LIBEXEC ${CMAKE_INSTALL_LIBEXECDIR}/vmm)

# A program that libvmm starts, and people do not.
function(vmm_helper name)
	add_executable(${name} ${ARGN})
	set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/libexec)
	install(TARGETS ${name} DESTINATION ${VMM_LIBEXEC})
endfunction()

# Objects go under obj/, which leaves the names vmm and guest free for what is built.
foreach(folder
		vmm/base vmm/jail vmm/protocol devices boot guest/agent vmm/monitor vmm/net vmm/session
		vmm/supervisor vmm/lib vmm/storage vmm/audit vmm/cli deploy/package)
	add_subdirectory(${folder} obj/${folder})
endforeach()
if(NOT VMM_CORE_ONLY)
	add_subdirectory(vmm/frontends obj/vmm/frontends)
endif()
# libcap-ng's archive is one object, in which capng_change_id() looks up users. Nothing calls that,
# but it would bring the name service into these static programs.
if(VMM_STATIC AND NOT VMM_SANITIZE)
	foreach(program vmm-monitor vmm-session)
		target_link_options(${program} PRIVATE
			LINKER:--defsym=getpwuid=abort,--defsym=getgrouplist=abort,--defsym=initgroups=abort)
	endforeach()
endif()
if(VMM_TESTS)
	add_subdirectory(tests obj/tests)
endif()
