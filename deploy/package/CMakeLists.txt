# What `cmake --install` puts under a prefix, beside the helpers; and the .deb that CPack makes of it.
include(CMakePackageConfigHelpers)

set(cmake_files ${CMAKE_INSTALL_LIBDIR}/cmake/vmm)
set(described ${CMAKE_BINARY_DIR}/obj/vmm/cli)
set(kernel ${CMAKE_BINARY_DIR}/guest/vmlinux)

install(TARGETS vmm)
install(TARGETS libvmm libvmm_shared EXPORT vmm)
install(FILES ../../vmm/include/vmm.h TYPE INCLUDE)
install(EXPORT vmm NAMESPACE vmm:: FILE vmm-config.cmake DESTINATION ${cmake_files})
write_basic_package_version_file(vmm-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/vmm-config-version.cmake DESTINATION ${cmake_files})
install(FILES ${kernel} ${kernel}-full ${CMAKE_BINARY_DIR}/guest/modules-full.cpio
	${CMAKE_BINARY_DIR}/libexec/kernel-digests DESTINATION ${VMM_LIBEXEC} OPTIONAL)

install(FILES ${described}/vmm.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${described}/vmm.bash RENAME vmm
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ../../README.md ../../CHANGELOG.md ../../LICENSE copyright TYPE DOC)
install(FILES vmm.sysusers RENAME vmm.conf DESTINATION lib/sysusers.d)
install(DIRECTORY ../../docs TYPE DOC)
install(DIRECTORY ../../guest/images ../../deploy DESTINATION ${CMAKE_INSTALL_DATADIR}/vmm
	PATTERN package EXCLUDE)

# This one is for the programs in the build. finish.cmake writes the installed one.
set(installed_libexec ${CMAKE_BINARY_DIR}/libexec)
configure_file(apparmor-profile.in ${installed_libexec}/apparmor-profile @ONLY)

configure_file(finish.cmake.in finish.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/finish.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The vmm project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs commands in jailed KVM microVMs")
set(CPACK_PACKAGE_DESCRIPTION
	"The vmm program, libvmm with its header, the guest's agent and a guest kernel.")
set(CPACK_SET_DESTDIR ON) # so that finish.cmake sees the real prefix
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
	OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS e2fsprogs)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
	${CMAKE_CURRENT_SOURCE_DIR}/postinst ${CMAKE_CURRENT_SOURCE_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
