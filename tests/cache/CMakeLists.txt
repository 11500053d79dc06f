lanegen_add_test(cache_store SOURCES store.c LIBRARIES lanegen_gen)
