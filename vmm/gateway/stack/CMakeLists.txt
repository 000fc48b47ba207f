# Its pkg-config file would ask for GLib's headers, which its own does not use.
find_library(SLIRP slirp REQUIRED)

vmm_library(stack dns.c filter.c packet.c)
target_link_libraries(stack PUBLIC gateway)

vmm_helper(vmm-stack card.c engine.c flows.c lookups.c main.c tcp.c udp.c)
target_link_libraries(vmm-stack PRIVATE stack wire ${SLIRP})
