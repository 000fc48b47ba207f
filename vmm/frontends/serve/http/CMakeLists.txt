# What reads a client's bytes or vmm-port's messages, and needs no sandbox.
vmm_library(serve_parsers http.c multipart.c peer.c port_response.c)
target_link_libraries(serve_parsers PUBLIC frontend port PkgConfig::openssl)
