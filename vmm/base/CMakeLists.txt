vmm_library(base error.c fd.c guest_memory.c message.c pollset.c ring.c scatter.c text.c)
