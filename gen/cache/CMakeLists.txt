target_sources(lanegen_gen PRIVATE archive.c command.c entry.c settings.c store.c)
