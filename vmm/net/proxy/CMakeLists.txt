vmm_library(proxy
	authority.c base64.c end.c flow.c frames.c http.c http_request.c http_response.c mask.c
	proxy_settings.c secrets.c sniff.c tls.c websocket.c withheld.c)
target_link_libraries(proxy PUBLIC gateway http1 policy PkgConfig::openssl)

vmm_helper(vmm-proxy main.c)
target_link_libraries(vmm-proxy PRIVATE proxy)
