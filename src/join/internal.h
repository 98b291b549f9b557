/* The state of one join, and its stages.
 *
 * An input is one source. It holds an input variable of each of its variables, and has a segment
 * for each group with a joining dimension of its own. A target gathers the input variables of one
 * variable from all inputs. A sequence is a set of segments that, put in order, span the joined
 * dimension once: with one file for each variable and year, there is a sequence for each variable.
 * A target is built from its first sequence, and compared with any others that it has. */
#ifndef SLAB_JOIN_INTERNAL_H
#define SLAB_JOIN_INTERNAL_H

#include "base/checked.h"
#include "base/parallel.h"
#include "cf/values.h"
#include "join/join.h"
#include "scan/compare.h"

/* Orders the steps of a segment: an instant, a number, or the rank of a label. */
typedef __int128 slab_join_key;
#define SLAB_NO_KEY (-((slab_join_key)1 << 126))

typedef enum slab_join_role {
    SLAB_ROLE_SHARED,   /* it lacks the dimension, and all input variables must match */
    SLAB_ROLE_JOINED,   /* it has the dimension */
    SLAB_ROLE_STACKED,  /* it gains the dimension */
    SLAB_ROLE_UNDECIDED /* stacked if the input variables differ, else shared */
} slab_join_role;

typedef struct slab_join_input slab_join_input;
typedef struct slab_join_input_var slab_join_input_var;

typedef struct slab_join_segment {
    slab_join_input *input;
    const char *scope; /* the group, as the `scope_size` bytes that start its variables' names */
    size_t scope_size;
    int64_t length;
    slab_join_input_var *coordinate; /* either may be NULL */
    slab_join_input_var *auxiliary;
    slab_join_input_var *key; /* whichever of them orders the segments */
    slab_join_key *keys;
    slab_join_key low; /* the least key, or SLAB_NO_KEY */
    slab_join_key high;
    int64_t *slots; /* where variables cover different steps: each step's place among all */
    size_t mark;    /* marks the holders of the target in hand */
    struct slab_join_sequence *leading; /* the sequence whose first segment this is */
} slab_join_segment;

struct slab_join_input_var {
    slab_join_input *input;
    const slab_var *var;
    const struct slab_join_sequence
        *sequence;               /* if set, `var` spans it and is read through the result */
    slab_join_input_var *parent; /* the variable whose bounds these are */
    struct slab_join_var *target;
    slab_join_segment *segment; /* NULL if the input variable can only be shared */
    slab_join_role role;
    int axis;           /* of the dimension, if joined */
    bool is_coordinate; /* describes other variables; set only where stacking asks */
    bool is_listed;     /* as a coordinate, which is xarray's test for one */
    bool replaced;      /* `var` is not the source's own, but in the state's arena */
    bool timed;
    slab_time_frame frame; /* if timed */
    bool wanted;           /* the next fetch is to keep its values */
    void *values;          /* as stored, or NULL */
    bool digested;
    slab_hash digest; /* of the values and of how they are stored */
};

struct slab_join_input {
    slab_manifest *manifest;
    size_t index;              /* in the order given */
    size_t place;              /* in the joined order */
    const char *dim;           /* that the roles are for, or NULL */
    int dim_score;             /* how good a guess it is */
    slab_join_input_var *vars; /* one for each variable */
    slab_join_segment *segments;
    size_t segment_count;
    slab_join_input_var *current; /* its input variable of the target in hand */
    bool kept;                    /* the result points into its manifest */
    bool keeps_grid; /* the values of its small shared variables stay, for the result to hold */
    const slab_source
        *source; /* the last one that was copied for the result, and its input variable */
    const slab_source *source_copy;
};

/* Steps of one segment, in their place in the result. */
typedef struct slab_join_run {
    const slab_join_segment *segment;
    int64_t skip;
    int64_t length;
    int64_t at;
} slab_join_run;

typedef struct slab_join_sequence {
    slab_join_segment **segments; /* in the order given until the sequence is ordered */
    size_t segment_count;
    slab_join_run *runs; /* at least one */
    size_t run_count;
    int64_t length;
    const struct slab_join_var *first_var; /* the target that it was made for */
    bool gaps;                             /* its runs leave some steps out */
    bool repeats;                          /* its first variable has another sequence too */
    struct slab_join_sequence *next_led;   /* in the list of slab_join_segment.leading */
} slab_join_sequence;

typedef struct slab_join_var {
    const char *name;
    slab_join_input_var **vars; /* in the order given, and once inputs have places in that order */
    size_t count;
    bool joined;  /* every input variable is joined or stacked */
    bool settled; /* its first variable stands for all, and needs no comparing */
    slab_join_sequence **sequences;
    size_t sequence_count;
    const slab_join_input_var *model; /* what the result shows, once assembled */
    struct slab_join_var *parent;
    struct slab_join_var *first_child;
    struct slab_join_var *next_child;
} slab_join_var;

/* How the segments of one group are to be ordered. */
typedef struct slab_join_key_rule {
    bool keyed;
    bool dated;  /* the keys are instants */
    bool ranged; /* segments overlap if their ranges do, and not only if they share a key */
    bool sorts;  /* segments go by their keys, and not as given */
    bool real;   /* the keys are those of floats */
    bool text;   /* they are of dates that are written as text */
    slab_overlap overlap;
} slab_join_key_rule;

/* Things that must be equal. Each is an input variable, or stands for a whole sequence. */
typedef struct slab_join_match {
    slab_join_input_var **vars;
    size_t count;
} slab_join_match;

typedef struct slab_join_state {
    slab_engine engine;
    slab_join_options options;
    const char *dim; /* NULL if the sources only merge */
    bool found;      /* the caller did not name it, so it is never made */
    bool tiled;      /* the sources were placed by their coordinates along other dimensions too */
    bool later_step; /* they are the results of such steps */
    bool result_needs_arena;
    size_t width; /* for slab_parallel_bounded */
    bool remote;  /* some sources are */
    bool fresh;   /* no source knows the dimension */
    slab_join_input *inputs;
    size_t input_count;
    slab_join_input *first; /* in the joined order */
    slab_join_var **targets;
    size_t target_count;
    size_t mark;
    size_t placed; /* inputs that have a place */
    slab_join_match *matches;
    size_t match_count;
    slab_arena arena; /* what does not outlive the join */
    slab_manifest *result;
} slab_join_state;

static inline const char *slab_join_source_of(const slab_join_input_var *input_var)
{
    return input_var->input->manifest->source;
}

/* Whether the input variables of a variable must match. */
static inline bool slab_join_compares(const slab_join_state *state, const slab_var *var)
{
    slab_compat compat = state->options.compat;
    if (slab_var_is_index(var)) return state->options.align != SLAB_ALIGN_OVERRIDE;
    return compat != SLAB_COMPAT_OVERRIDE && compat != SLAB_COMPAT_INDEXES;
}

/* join.c: whether joining a lone source along `dim`, which may be NULL, would change it. */
bool slab_join_changes_one(const slab_join_options *options, const slab_manifest *manifest,
                           const char *dim);

/* step.c: joins the state's inputs. Release them and the state either way. */
SLAB_CHECK slab_status slab_join_step(slab_join_state *state, slab_manifest **out, slab_error *err);
void slab_join_state_release(slab_join_state *state);

/* input.c: call this once the struct has a new address. */
void slab_join_input_moved(slab_join_input *input);
/* Harmless when repeated. */
void slab_join_input_release(slab_join_input *input);
/* Makes `own` stand for `var`, and forgets its values. */
void slab_join_replace(slab_join_input_var *own, const slab_var *var);

/* classify.c: the likeliest joining dimension of one source, or NULL. */
const char *slab_join_guess_dim(const slab_manifest *manifest, int *score);
/* Sets the roles and segments of an input for `dim`, which may be NULL. Does no I/O. */
SLAB_CHECK slab_status slab_join_classify(const slab_join_options *options, slab_join_input *input,
                                          const char *dim, bool fresh, slab_error *err);

/* fetch.c: in one read, loads the wanted input variables and digests the small ones that must
 * match. */
SLAB_CHECK slab_status slab_join_fetch(const slab_join_state *state, slab_join_input *input,
                                       slab_error *err);
/* The same for every input that has a variable which is wanted and not loaded. */
SLAB_CHECK slab_status slab_join_fetch_all(slab_join_state *state, slab_error *err);
/* The digest of an input variable's storage, which its values then go into. */
slab_hash slab_join_digest_start(const slab_join_input_var *input_var);
slab_hash slab_join_digest_more(slab_hash digest, slab_dtype type, const void *values,
                                size_t count);

/* variables.c: gathers the targets, links them to their bounds, and settles their roles. */
SLAB_CHECK slab_status slab_join_gather_vars(slab_join_state *state, slab_error *err);
SLAB_CHECK slab_status slab_join_link_bounds(slab_join_state *state, slab_error *err);
SLAB_CHECK slab_status slab_join_settle_roles(slab_join_state *state, slab_error *err);
/* Sorts input variables and targets by the inputs' places. */
void slab_join_sort(slab_join_state *state);

/* units.c: refuses units and calendars that cannot be reconciled. */
SLAB_CHECK slab_status slab_join_check_units(const slab_join_var *target, slab_error *err);

/* keys.c: gives the segments of one group keys that rise in the joined order. */
SLAB_CHECK slab_status slab_join_set_keys(slab_join_state *state,
                                          slab_join_segment *const *segments, size_t count,
                                          slab_join_key_rule *out, slab_error *err);
/* Only makes the keys, of each segment's `key`. Those `as_indexes` have a wider tolerance. */
SLAB_CHECK slab_status slab_join_make_keys(slab_join_state *state,
                                           slab_join_segment *const *segments, size_t count,
                                           bool as_indexes, slab_join_key_rule *out,
                                           slab_error *err);
void slab_join_format_step(const slab_join_segment *segment, int64_t step, char text[64]);

/* rounding.c */
SLAB_CHECK slab_status slab_join_unify_keys(slab_join_segment *const *segments, size_t count,
                                            bool timed, bool by_spacing, slab_error *err);
/* order.c: sorts the segments of a sequence and settles their overlaps, which gives its runs. */
SLAB_CHECK slab_status slab_join_order_sequence(slab_join_state *state,
                                                slab_join_sequence *sequence,
                                                const slab_join_key_rule *rule, slab_error *err);

/* Lengthens a sequence, whose runs are from slab_grow. */
SLAB_CHECK slab_status slab_join_add_run(slab_join_sequence *sequence, size_t *capacity,
                                         const slab_join_segment *segment, int64_t skip,
                                         int64_t length, slab_error *err);
/* sequences.c: finds and orders the sequence of each joined target, and places the inputs. */
SLAB_CHECK slab_status slab_join_find_sequences(slab_join_state *state, slab_error *err);

/* time_rebase.c: rewrites the input variables of each time and of its bounds to one unit and epoch.
 */
SLAB_CHECK slab_status slab_join_rebase_times(slab_join_state *state, slab_error *err);

/* months.c: the same for times in months or years. */
SLAB_CHECK slab_status slab_join_rebase_months(slab_join_state *state, slab_error *err);

/* align.c: gives the variables of each target one order of axes, and one set of labels along the
 * dimensions that are not joined. */
SLAB_CHECK slab_status slab_join_align(slab_join_state *state, slab_error *err);

/* shape.c: refuses `a` and `b` because their dimensions differ in name or length. */
slab_status slab_refuse_shapes(const slab_join_input_var *a, const slab_join_input_var *b,
                               slab_error *err);

/* attributes.c: turns the first source's attributes into the result's. */
SLAB_CHECK slab_status slab_join_var_attrs(slab_join_state *state, const slab_join_var *target,
                                           slab_attrs *attrs, slab_error *err);
SLAB_CHECK slab_status slab_join_group_attrs(slab_join_state *state, size_t number,
                                             slab_error *err);
/* assemble.c: adds a target's variable to the result, and its match to the plan. */
SLAB_CHECK slab_status slab_join_assemble(slab_join_state *state, slab_join_var *target,
                                          slab_error *err);

/* groups.c: adds the groups and dimensions to the result. */
SLAB_CHECK slab_status slab_join_add_groups(slab_join_state *state, slab_error *err);

/* compare.c: checks every match, reading in bounded memory what is not yet known to be equal. */
SLAB_CHECK slab_status slab_join_compare(slab_join_state *state, slab_error *err);
/* Digests those that are not digested yet. */
SLAB_CHECK slab_status slab_join_digest(const slab_join_state *state,
                                        slab_join_input_var *const *vars, size_t count,
                                        slab_error *err);
slab_compare_rule slab_join_rule_for(const slab_join_input_var *a, const slab_join_input_var *b);

/* warnings.c: warns of a doubtful order, and of attributes that give values other meanings. */
SLAB_CHECK slab_status slab_join_warn(const slab_join_state *state, slab_error *err);

#endif
