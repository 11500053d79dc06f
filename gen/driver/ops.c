// The ops that a command can name: the files of templates/ops, and those of the user's that it was given.
#include "cache/inputs.h"
#include "driver/catalog.h"

#include <stdlib.h>
#include <string.h>

typedef struct declaration {
  const char *path, *name, *text;
  long long kind;
} declaration;

typedef struct declarations {
  const char *head;
  declaration *items;
  size_t count;
} declarations;

static bool add_declaration(declarations *all, declaration new) {
  for (const declaration *old = all->items; old < all->items + all->count; old++) {
    if (strcmp(old->path, new.path) == 0)
      return true;
    if (strcmp(old->name, new.name) == 0 || old->kind == new.kind)
      return lg_failure("%s and %s both claim %s", lg_path_shown(old->path), lg_path_shown(new.path),
                        old->kind == new.kind ? lg_string("kind %lld", new.kind)
                                              : lg_string("the name '%s'", new.name));
  }
  all->items = lg_keep_room(all->items, all->count, sizeof new);
  all->items[all->count++] = new;
  return lg_catalog_check_name(new.path, new.name, "_");
}

// The files lie in one folder. One worker reads them all, since each takes far less time than starting it does.
static bool declare(lg_session *session, const lg_names *paths, declarations *all) {
  const json_t *answer = lg_catalog_describe_together(session, "ops", paths);
  if (!answer)
    return false;
  all->head = lg_json_text(answer, "head");
  for (size_t i = 0; i < paths->count; i++) {
    const json_t *op = json_array_get(json_object_get(answer, "ops"), i);
    if (!add_declaration(all, (declaration){paths->items[i], lg_json_text(op, "name"), lg_json_text(op, "signature"),
                                            lg_json_integer(op, "kind")}))
      return false;
  }
  return true;
}

static bool declare_built_in(lg_session *session, declarations *all) {
  const char *folder = lg_string("%s/ops", lg_built_in_folder("templates"));
  lg_names stems = {0}, paths = {0};
  if (!lg_folder_stems(folder, ".lua", &stems))
    return false;
  for (size_t i = 0; i < stems.count; i++)
    lg_names_add(&paths, lg_string("%s/%s.lua", folder, stems.items[i]));
  return declare(session, &paths, all);
}

static int by_kind(const void *first, const void *second) {
  const declaration *a = first, *b = second;
  return (a->kind > b->kind) - (a->kind < b->kind);
}

// A pattern may name any op, so its mistakes show only once all are declared.
static void report_mistake(const declarations *all, const char *message) {
  lg_failure("%s", message);
  for (const declaration *op = all->items; op < all->items + all->count; op++) {
    const char *own = strstr(message, lg_string("in what %s stands for", op->name));
    if (own)
      lg_failure("%s: %s", lg_path_shown(op->path), own);
  }
}

static const lg_op_catalog *load_catalog(lg_session *session) {
  declarations all = {0};
  if (!declare_built_in(session, &all))
    return NULL;
  for (size_t i = 0; i < session->op_files.count; i++)
    if (!declare(session, &(lg_names){&session->op_files.items[i], 1}, &all))
      return NULL;
  if (all.count)
    qsort(all.items, all.count, sizeof *all.items, by_kind);

  lg_op_catalog *catalog = lg_keep(1, sizeof *catalog);
  lg_text_printf(&catalog->text, "%s", all.head);
  for (size_t i = 0; i < all.count; i++)
    lg_text_printf(&catalog->text, "%s", all.items[i].text);
  if (lg_signatures_parse("the ops' signatures", catalog->text.data, catalog->text.size, &catalog->signatures)) {
    report_mistake(&all, lg_status_message());
    return NULL;
  }
  lg_op_info *ops = lg_keep(all.count, sizeof *ops);
  for (size_t i = 0; i < all.count; i++)
    ops[i] = (lg_op_info){all.items[i].name, all.items[i].path, &catalog->signatures->items[i], catalog};
  catalog->ops = ops;
  return catalog;
}

const lg_op_catalog *lg_session_op_catalog(lg_session *session) {
  if (!session->op_catalog)
    session->op_catalog = load_catalog(session);
  return session->op_catalog;
}

static bool add_op_files(lg_session *session, const lg_names *items, lg_names *paths) {
  for (size_t i = 0; i < items->count; i++) {
    if (!lg_names_a_file(items->items[i]))
      continue;
    if (!lg_catalog_add_file(paths, items->items[i]))
      return false;
    if (lg_names_find(&session->op_files, paths->items[paths->count - 1]) < 0) {
      lg_names_add(&session->op_files, paths->items[paths->count - 1]);
      session->op_catalog = NULL;
    }
  }
  return true;
}

bool lg_session_ops(lg_session *session, const lg_names *list, lg_op_list *ops) {
  lg_names items = lg_list_items(list), paths = {0}, names = {0};
  const lg_op_catalog *catalog = add_op_files(session, &items, &paths) ? lg_session_op_catalog(session) : NULL;
  if (!catalog)
    return false;
  for (size_t i = 0; i < catalog->signatures->count; i++)
    lg_names_add(&names, catalog->ops[i].name);
  bool *selected = lg_keep(names.count, sizeof(bool));
  for (size_t i = 0; i < items.count; i++)
    if (!lg_names_a_file(items.items[i]) && !lg_catalog_select(session, "op", &names, items.items[i], selected))
      return false;
  *ops = (lg_op_list){.items = lg_keep(names.count, sizeof(lg_op_info *))};
  for (size_t i = 0; i < names.count; i++)
    if (selected[i] || !items.count || lg_names_find(&paths, catalog->ops[i].path) >= 0)
      ops->items[ops->count++] = &catalog->ops[i];
  return true;
}

lg_names lg_op_list_names(lg_op_list ops) {
  lg_names names = {0};
  for (size_t i = 0; i < ops.count; i++)
    lg_names_add(&names, ops.items[i]->name);
  return names;
}

const lg_op_info *lg_session_op(lg_session *session, const char *name) {
  lg_op_list ops;
  if (!lg_session_ops(session, &(lg_names){&name, 1}, &ops))
    return NULL;
  session->misused = ops.count != 1;
  if (session->misused)
    lg_failure("name one op; %s stands for %zu", name, ops.count);
  return session->misused ? NULL : ops.items[0];
}

const lg_op_info *lg_session_family_op(lg_session *session, lg_op_family family, bool of_two_formats) {
  const lg_op_catalog *catalog = lg_session_op_catalog(session);
  for (size_t i = 0; catalog && i < catalog->signatures->count; i++)
    if (catalog->ops[i].signature->family == family &&
        (!of_two_formats || lg_op_takes(&catalog->ops[i], LG_SECOND_FORMAT)))
      return &catalog->ops[i];
  if (catalog)
    lg_failure("%s/ops lacks one of lanegen's own ops", lg_built_in_folder("templates"));
  return NULL;
}
