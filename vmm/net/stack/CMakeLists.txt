# Its pkg-config file would ask for GLib's headers, which its own does not use.
find_library(SLIRP slirp REQUIRED)

vmm_library(stack dns.c packet.c)
target_link_libraries(stack PUBLIC gateway)

# Apart, since it takes the place of the C library's socket() in whatever links it.
vmm_library(stack_engine engine.c flows.c lookups.c nic.c tcp.c udp.c)
target_link_libraries(stack_engine PUBLIC stack wire ${SLIRP})

vmm_helper(vmm-stack main.c)
target_link_libraries(vmm-stack PRIVATE stack_engine)
