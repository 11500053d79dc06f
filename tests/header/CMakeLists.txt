lanegen_add_test(header_model SOURCES model.c LIBRARIES lanegen_gen)
