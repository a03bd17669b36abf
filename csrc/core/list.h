/* An intrusive doubly linked list. All zeroes is an empty one. */
#ifndef LT_LIST_H
#define LT_LIST_H

#include <stddef.h>

typedef struct lt_node {
  struct lt_node *previous, *next;
} lt_node;

typedef struct lt_list {
  lt_node *first, *last;
} lt_list;

#define LT_OWNER(node, type, member) ((type *)((char *)(node)-offsetof(type, member)))

static inline void lt_list_append(lt_list *list, lt_node *node) {
  *node = (lt_node){list->last, NULL};
  *(list->last ? &list->last->next : &list->first) = node;
  list->last = node;
}

static inline void lt_list_remove(lt_list *list, lt_node *node) {
  if (list->first == node) list->first = node->next;
  if (list->last == node) list->last = node->previous;
  if (node->previous) node->previous->next = node->next;
  if (node->next) node->next->previous = node->previous;
}

#endif
