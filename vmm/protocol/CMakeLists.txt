add_library(protocol INTERFACE)
target_include_directories(protocol INTERFACE .)
