#include "ctc/decode/beam.h"

#include "ctc/decode/prefix_tree.h"

// A prefix, with the probability of the paths that reach it ending in a blank, and of all of them.
typedef struct {
  double total, blank;
  int32_t node, label;
} prefix;

// A prefix for the next frame: one of the beam's (`label` is NO_NODE), or that extended.
typedef struct {
  double total;
  int32_t place, label;
} candidate;

struct beam_search {
  const tofro_ctc_decoding *settings;
  const ctc_frames_kernel *kernel;
  int64_t classes, blank;
  prefix_tree tree;
  prefix *beam, *next;
  int64_t size, capacity;
  candidate *candidates, *spare; // room for CANDIDATE_ROOM times the capacity, each
  int64_t candidate_count;
  double bound; // what a candidate must reach
  double margin_factor;
  bool has_been_full;
  int32_t best_place;
  int32_t *selected;
  candidate *classes_by_share;
  double log_scale, scale; // the true probabilities are the beam's times scale * exp(log_scale)
};

enum { CANDIDATE_ROOM = 3 };

// The beam's memory grows with it, so that a huge limit on a small problem costs nothing.
static bool reserve_beam(beam_search *search, int64_t wanted) {
  if (wanted <= search->capacity)
    return true;
  int64_t capacity = min64(2 * wanted, search->settings->beam);
  prefix *beam = realloc(search->beam, (size_t)capacity * sizeof *beam);
  search->beam = beam ? beam : search->beam;
  free(search->next);
  free(search->candidates);
  search->next = malloc((size_t)capacity * sizeof *beam);
  search->candidates = malloc((size_t)capacity * 2 * CANDIDATE_ROOM * sizeof(candidate));
  if (!beam || !search->next || !search->candidates)
    return false;
  search->spare = search->candidates + capacity * CANDIDATE_ROOM;
  search->capacity = capacity;
  return true;
}

beam_search *tofro_beam_create(const tofro_ctc_decoding *settings, const ctc_frames_kernel *kernel,
                               int64_t classes, int64_t blank) {
  beam_search *search = malloc(sizeof *search);
  if (!search)
    return NULL;
  *search = (beam_search){.settings = settings,
                          .kernel = kernel,
                          .classes = classes,
                          .blank = blank,
                          .tree = {.first_free = NO_NODE},
                          .size = 1,
                          .margin_factor = exp(-settings->margin),
                          .scale = 1};
  search->selected = malloc((size_t)(classes + 1) * sizeof *search->selected);
  search->classes_by_share = malloc((size_t)classes * 2 * sizeof(candidate));
  if (!search->selected || !search->classes_by_share || !reserve_beam(search, 1) ||
      !tree_reserve(&search->tree, 1)) {
    tofro_beam_free(search);
    return NULL;
  }
  tree_add(&search->tree, (prefix_node){.parent = NO_NODE, .label = (int32_t)blank});
  search->tree.nodes[ROOT].place = 0;
  search->beam[0] = (prefix){1, 1, ROOT, (int32_t)blank};
  return search;
}

void tofro_beam_free(beam_search *search) {
  if (!search)
    return;
  free(search->tree.nodes);
  free(search->beam);
  free(search->next);
  free(search->candidates);
  free(search->selected);
  free(search->classes_by_share);
  free(search);
}

// Moves the `keep` largest to the front, with the smallest of them last. The partitions do not
// branch on the values, which no processor could predict.
static void select_largest(candidate *items, int64_t count, int64_t keep, candidate *spare) {
  while (count > 1) {
    double a = items[0].total, b = items[count / 2].total, c = items[count - 1].total;
    double pivot = a > b ? (b > c ? b : a > c ? c : a) : (a > c ? a : b > c ? c : b);
    int64_t above = 0, equal = 0, rest = 0;
    for (int64_t i = 0; i < count; i++) {
      candidate item = items[above] = spare[rest] = items[i];
      above += item.total > pivot;
      rest += !(item.total > pivot);
    }
    for (int64_t i = 0, below = count; i < rest; i++) {
      bool is_equal = spare[i].total == pivot;
      items[is_equal ? above + equal : below - 1] = spare[i];
      equal += is_equal;
      below -= !is_equal;
    }
    if (keep <= above) {
      count = above;
    } else if (keep <= above + equal) {
      return;
    } else {
      items += above + equal;
      count -= above + equal;
      keep -= above + equal;
    }
  }
}

static void raise_bound(beam_search *search, double bound) {
  search->bound = bound > search->bound ? bound : search->bound;
}

static void trim_candidates(beam_search *search, int64_t keep) {
  if (search->candidate_count <= keep)
    return;
  select_largest(search->candidates, search->candidate_count, keep, search->spare);
  search->candidate_count = keep;
  raise_bound(search, search->candidates[keep - 1].total);
  search->has_been_full = true;
}

// The probability of the prefix's paths that a new label can follow.
static double extensible(const prefix *from, int32_t label) {
  return label == from->label ? from->blank : from->total;
}

// With no scorer, all that follows a prefix depends on its last label and its two sums alone. One
// that is behind the best in both can never pass it, unless its parent or children add their paths.
static void drop_dominated(beam_search *search) {
  const prefix_node *nodes = search->tree.nodes;
  const prefix best = search->beam[search->best_place];
  for (int32_t place = 0; place < search->size; place++) {
    prefix *own = &search->beam[place];
    const prefix_node *node = &nodes[own->node];
    if (own->label == best.label && place != search->best_place && own->blank <= best.blank &&
        own->total - own->blank <= best.total - best.blank && node->first_child == NO_NODE &&
        nodes[node->parent].place == NO_NODE)
      own->total = own->blank = 0;
  }
}

// Takes every prefix through the frame unextended, and adds what reaches it from its parent.
static void carry_prefixes(beam_search *search, const double *relative) {
  const prefix_node *nodes = search->tree.nodes;
  for (int32_t place = 0; place < search->size; place++) {
    prefix own = search->beam[place];
    const prefix_node *node = &nodes[own.node];
    int32_t parent = own.node == ROOT ? NO_NODE : nodes[node->parent].place;
    double arriving = own.total - own.blank;
    if (parent != NO_NODE)
      arriving += extensible(&search->beam[parent], own.label) * node->scorer_factor;
    own.blank = own.total * relative[search->blank];
    own.total = own.blank + arriving * relative[own.label];
    search->next[place] = own;
  }
}

// A value that the candidates kept must reach, found before any is listed: the carried prefixes
// are `size` candidates, and so are their extensions by the best class.
static void start_bound(beam_search *search, int32_t best_class) {
  double lowest[2] = {INFINITY, INFINITY}, highest[2] = {0, 0};
  bool extends = best_class != search->blank && !search->settings->scorer;
  for (int64_t place = 0; place < search->size; place++) {
    double totals[] = {search->next[place].total,
                       extends ? extensible(&search->beam[place], best_class) : 0};
    for (int i = 0; i < 2; i++) {
      lowest[i] = totals[i] < lowest[i] ? totals[i] : lowest[i];
      highest[i] = totals[i] > highest[i] ? totals[i] : highest[i];
    }
  }
  double all_reach = lowest[0] > lowest[1] ? lowest[0] : lowest[1];
  double margin = (highest[0] > highest[1] ? highest[0] : highest[1]) * search->margin_factor;
  search->bound = 0x1p-1000;
  if (search->size == search->settings->beam) {
    search->has_been_full = true;
    raise_bound(search, all_reach);
  }
  if (search->has_been_full && search->settings->n_best == 1)
    raise_bound(search, margin);
  else if (search->has_been_full && search->size >= search->settings->n_best)
    raise_bound(search, margin < all_reach ? margin : all_reach);
}

static double scorer_factor(const beam_search *search, int32_t node, int32_t label,
                            int64_t *state) {
  const tofro_ctc_decoding *settings = search->settings;
  if (!settings->scorer)
    return 1;
  double score = settings->scorer(settings->scorer_context, search->tree.nodes[node].scorer_state,
                                  label, state);
  return score < 0 ? exp(score) : 1;
}

static void list_extensions(beam_search *search, int32_t label, double share) {
  for (int32_t place = 0; place < search->size; place++) {
    const prefix *from = &search->beam[place];
    double total = extensible(from, label) * share;
    if (total < search->bound)
      continue;
    int32_t child = tree_find_child(&search->tree, from->node, label);
    if (child != NO_NODE && search->tree.nodes[child].place != NO_NODE)
      continue; // it is in the beam, and has this already
    int64_t state;
    total *= scorer_factor(search, from->node, label, &state);
    search->candidates[search->candidate_count] = (candidate){total, place, label};
    search->candidate_count += total >= search->bound;
  }
}

static void list_candidates(beam_search *search, const double *relative) {
  search->candidate_count = 0;
  for (int32_t place = 0; place < search->size; place++) {
    search->candidates[search->candidate_count] =
        (candidate){search->next[place].total, place, NO_NODE};
    search->candidate_count += search->next[place].total >= search->bound;
  }
  // No prefix is above 1, so a class below the bound extends none.
  int64_t count =
      search->kernel->select(relative, search->classes, search->bound, search->selected);
  candidate *classes = search->classes_by_share;
  for (int64_t i = 0; i < count; i++)
    classes[i] = (candidate){relative[search->selected[i]], 0, search->selected[i]};
  // Batches that double in size are order enough: the first few classes raise the bound most.
  for (int64_t done = 0, batch = 2; done < count; done += batch, batch *= 2) {
    batch = min64(batch, count - done);
    if (done + batch < count)
      select_largest(classes + done, count - done, batch, classes + search->classes);
    for (const candidate *class_ = classes + done; class_ < classes + done + batch; class_++) {
      if (class_->label != search->blank && class_->total >= search->bound)
        list_extensions(search, class_->label, class_->total);
      if (search->candidate_count > (CANDIDATE_ROOM - 1) * search->capacity)
        trim_candidates(search, search->settings->beam);
    }
    if (classes[done + batch - 1].total < search->bound && done + batch < count)
      break;
  }
  trim_candidates(search, search->settings->beam);
}

static prefix extend(beam_search *search, candidate chosen) {
  int32_t parent = search->beam[chosen.place].node;
  int32_t node = tree_find_child(&search->tree, parent, chosen.label);
  if (node == NO_NODE) {
    prefix_node made = {.parent = parent, .label = chosen.label};
    made.scorer_factor = scorer_factor(search, parent, chosen.label, &made.scorer_state);
    node = tree_add(&search->tree, made);
  }
  return (prefix){chosen.total, 0, node, chosen.label};
}

// Makes the candidates the beam, scaled so that the best is 1.
static void adopt_candidates(beam_search *search) {
  enum { LEAVING = -2 };
  prefix_node *nodes = search->tree.nodes;
  prefix *adopted = (prefix *)search->spare;
  double best = 0;
  for (int64_t place = 0; place < search->size; place++)
    nodes[search->beam[place].node].place = LEAVING;
  for (int32_t place = 0; place < search->candidate_count; place++) {
    candidate chosen = search->candidates[place];
    adopted[place] = chosen.label == NO_NODE ? search->next[chosen.place] : extend(search, chosen);
    nodes[adopted[place].node].place = place;
    search->best_place = chosen.total > best ? place : search->best_place;
    best = chosen.total > best ? chosen.total : best;
  }
  for (int64_t place = 0; place < search->size; place++)
    if (nodes[search->beam[place].node].place == LEAVING)
      tree_release(&search->tree, search->beam[place].node);
  search->size = search->candidate_count;
  double inverse = 1 / best;
  for (int64_t place = 0; place < search->size; place++)
    search->beam[place] = (prefix){adopted[place].total * inverse, adopted[place].blank * inverse,
                                   adopted[place].node, adopted[place].label};
  if (best < 1e-100 || search->scale < 1e-100 || search->scale > 1e100) {
    search->log_scale += log(search->scale);
    search->scale = 1;
  }
  search->scale *= best;
}

bool tofro_beam_step(beam_search *search, const double *relative, const frame_summary *frame) {
  int64_t most = min64(search->size * search->classes, search->settings->beam);
  if (!reserve_beam(search, most) || !tree_reserve(&search->tree, most))
    return false;
  if (search->has_been_full && search->settings->n_best == 1 && !search->settings->scorer)
    drop_dominated(search);
  carry_prefixes(search, relative);
  start_bound(search, frame->best_class);
  list_candidates(search, relative);
  adopt_candidates(search);
  search->log_scale += frame->best;
  return true;
}

static int compare_prefixes(const void *left, const void *right) {
  const prefix *a = left, *b = right;
  return a->total != b->total ? (a->total < b->total) - (a->total > b->total) : a->node - b->node;
}

int64_t tofro_beam_finish(beam_search *search, double *scores, int64_t *lengths, int32_t *labels,
                          int64_t stride) {
  const prefix_node *nodes = search->tree.nodes;
  qsort(search->beam, (size_t)search->size, sizeof *search->beam, compare_prefixes);
  int64_t count = min64(search->size, search->settings->n_best);
  for (int64_t i = 0; i < count; i++) {
    scores[i] = log(search->beam[i].total) + log(search->scale) + search->log_scale;
    lengths[i] = 0;
    for (int32_t node = search->beam[i].node; node != ROOT; node = nodes[node].parent)
      lengths[i]++;
    int32_t *last = labels + i * stride + lengths[i];
    for (int32_t node = search->beam[i].node; node != ROOT; node = nodes[node].parent)
      *--last = nodes[node].label;
  }
  return count;
}
