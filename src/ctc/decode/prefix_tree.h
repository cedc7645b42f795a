// The prefixes of a beam search, as a tree in which each exists once.
#ifndef TOFRO_CTC_DECODE_PREFIX_TREE_H
#define TOFRO_CTC_DECODE_PREFIX_TREE_H

#include "base/numbers.h"

#include <stdlib.h>

enum { NO_NODE = -1, ROOT = 0 };

typedef struct {
  int32_t parent, first_child, next_sibling; // a free node's next_sibling is the next free one
  int32_t label;
  int32_t place; // in the beam, or NO_NODE
  int64_t scorer_state;
  double scorer_factor; // of its last label
} prefix_node;

typedef struct {
  prefix_node *nodes;
  int64_t count, capacity;
  int32_t first_free;
} prefix_tree;

// Makes sure that `more` nodes can be added.
static inline bool tree_reserve(prefix_tree *tree, int64_t more) {
  if (tree->count + more <= tree->capacity)
    return true;
  int64_t capacity = 2 * (tree->count + more);
  prefix_node *nodes =
      capacity > INT32_MAX ? NULL : realloc(tree->nodes, (size_t)capacity * sizeof *nodes);
  if (!nodes)
    return false;
  tree->nodes = nodes;
  tree->capacity = capacity;
  return true;
}

static inline int32_t tree_find_child(const prefix_tree *tree, int32_t parent, int32_t label) {
  int32_t child = tree->nodes[parent].first_child;
  while (child != NO_NODE && tree->nodes[child].label != label)
    child = tree->nodes[child].next_sibling;
  return child;
}

// `node` gives the parent, the label and the scorer's part.
static inline int32_t tree_add(prefix_tree *tree, prefix_node node) {
  int32_t index = tree->first_free;
  if (index == NO_NODE)
    index = (int32_t)tree->count++;
  else
    tree->first_free = tree->nodes[index].next_sibling;
  node.first_child = node.place = node.next_sibling = NO_NODE;
  if (node.parent != NO_NODE) {
    node.next_sibling = tree->nodes[node.parent].first_child;
    tree->nodes[node.parent].first_child = index;
  }
  tree->nodes[index] = node;
  return index;
}

// Takes a node out of the beam, and frees it and its ancestors for as long as nothing needs them.
static inline void tree_release(prefix_tree *tree, int32_t index) {
  prefix_node *nodes = tree->nodes;
  nodes[index].place = NO_NODE;
  while (index != ROOT && nodes[index].place == NO_NODE && nodes[index].first_child == NO_NODE) {
    int32_t parent = nodes[index].parent, *link = &nodes[parent].first_child;
    while (*link != index)
      link = &nodes[*link].next_sibling;
    *link = nodes[index].next_sibling;
    nodes[index].next_sibling = tree->first_free;
    tree->first_free = index;
    index = parent;
  }
}

#endif
