lanegen_add_test(gen_codebook SOURCES codebook.c LIBRARIES lanegen_gen)
lanegen_add_test(gen_loop SOURCES loop.c LIBRARIES lanegen_gen)
