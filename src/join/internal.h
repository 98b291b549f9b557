/* The state of one join, and its stages.
 *
 * A member is one source. It holds a copy of each of its variables, and has a track for each group
 * with a joining dimension of its own. A column gathers the copies of one variable from all
 * members. A series is a set of tracks that, put in order, span the joined dimension once: with one
 * file for each variable and year, there is a series for each variable. A column is built from its
 * first series, and compared with any others that it has. */
#ifndef SLAB_JOIN_INTERNAL_H
#define SLAB_JOIN_INTERNAL_H

#include "cf/values.h"
#include "join/join.h"

/* Orders the steps of a track: an instant, a number, or the rank of a label. */
typedef __int128 slab_join_key;
#define SLAB_NO_KEY (-((slab_join_key)1 << 126))

typedef enum slab_join_role {
    SLAB_ROLE_SHARED,   /* it lacks the dimension, and all copies must match */
    SLAB_ROLE_JOINED,   /* it has the dimension */
    SLAB_ROLE_STACKED,  /* it gains the dimension */
    SLAB_ROLE_UNDECIDED /* stacked if the copies differ, else shared */
} slab_join_role;

typedef struct slab_join_input slab_join_input;
typedef struct slab_join_input_var slab_join_input_var;

typedef struct slab_join_segment {
    slab_join_input *member;
    const char *scope; /* the group, as the `scope_size` bytes that start its variables' names */
    size_t scope_size;
    int64_t length;
    slab_join_input_var *coordinate; /* either may be NULL */
    slab_join_input_var *auxiliary;
    slab_join_input_var *key; /* whichever of them orders the tracks */
    slab_join_key *keys;
    slab_join_key low; /* the least key, or SLAB_NO_KEY */
    slab_join_key high;
    size_t stamp;                       /* marks the holders of the column in hand */
    struct slab_join_sequence *leading; /* the series whose first track this is */
} slab_join_segment;

struct slab_join_input_var {
    slab_join_input *member;
    const slab_var *var;
    const struct slab_join_sequence
        *series;                 /* if set, `var` spans it and is read through the result */
    slab_join_input_var *parent; /* the variable whose bounds these are */
    struct slab_join_var *column;
    slab_join_segment *track; /* NULL if the copy can only be shared */
    slab_join_role role;
    int axis;           /* of the dimension, if joined */
    bool is_coordinate; /* describes other variables; set only where stacking asks */
    bool timed;
    slab_time_frame frame; /* if timed */
    bool wanted;           /* the next fetch is to keep its values */
    void *values;          /* as stored, or NULL */
    bool digested;
    slab_hash digest; /* of the values and of how they are stored */
};

struct slab_join_input {
    slab_manifest *manifest;
    size_t index;                /* in the order given */
    size_t place;                /* in the joined order */
    const char *dim;             /* that the roles are for, or NULL */
    int dim_score;               /* how good a guess it is */
    slab_join_input_var *copies; /* one for each variable */
    slab_join_segment *tracks;
    size_t track_count;
    slab_join_input_var *current; /* its copy of the column in hand */
    bool kept;                    /* the result points into its manifest */
    const slab_source *source;    /* the last one that was copied for the result, and its copy */
    const slab_source *source_copy;
};

/* Steps of one track, in their place in the result. */
typedef struct slab_join_run {
    const slab_join_segment *track;
    int64_t skip;
    int64_t length;
} slab_join_run;

typedef struct slab_join_sequence {
    slab_join_segment **tracks; /* in the order given until the series is ordered */
    size_t track_count;
    slab_join_run *runs; /* at least one */
    size_t run_count;
    int64_t length;
    const struct slab_join_var *founder; /* the column that it was made for */
    bool repeats;                        /* its founder has another series too */
    struct slab_join_sequence *next_led; /* in the list of slab_join_segment.leading */
} slab_join_sequence;

typedef struct slab_join_var {
    const char *name;
    slab_join_input_var *
        *copies; /* in the order given, and once members have places in that order */
    size_t count;
    bool joined; /* every copy is joined or stacked */
    slab_join_sequence **series;
    size_t series_count;
    const slab_join_input_var *model; /* what the result shows, once assembled */
    struct slab_join_var *parent;
    struct slab_join_var *first_child;
    struct slab_join_var *next_child;
} slab_join_var;

/* How the tracks of one group are to be ordered. */
typedef struct slab_join_key_rule {
    bool keyed;
    bool dated;    /* the keys are instants */
    bool ranged;   /* tracks overlap if their ranges do, and not only if they share a key */
    int64_t slack; /* keys this close stand for one value */
} slab_join_key_rule;

/* Things that must be equal. Each is a copy, or stands for a whole series. */
typedef struct slab_join_match {
    slab_join_input_var **copies;
    size_t count;
} slab_join_match;

typedef struct slab_join_state {
    slab_engine engine;
    slab_join_options options; /* `dim` is the one in force, or NULL if there is none */
    size_t width;              /* for slab_parallel_bounded */
    bool remote;               /* some sources are */
    bool fresh;                /* no source knows the dimension */
    slab_join_input *members;
    size_t member_count;
    slab_join_input *first; /* in the joined order */
    slab_join_var **columns;
    size_t column_count;
    size_t stamp;
    size_t placed; /* members that have a place */
    slab_join_match *matches;
    size_t match_count;
    slab_arena arena; /* what does not outlive the join */
    slab_manifest *result;
} slab_join_state;

static inline const char *slab_join_source_of(const slab_join_input_var *copy)
{
    return copy->member->manifest->source;
}

/* Whether the copies of a variable must match. */
static inline bool slab_join_compares(const slab_join_state *plan, const slab_var *var)
{
    slab_compat compat = plan->options.compat;
    return compat == SLAB_COMPAT_INDEXES ? slab_var_is_index(var) : compat != SLAB_COMPAT_OVERRIDE;
}

/* roles.c: the likeliest joining dimension of one source, or NULL. */
const char *slab_join_guess_dim(const slab_manifest *manifest, int *score);
/* Sets the roles and tracks of a member for `dim`, which may be NULL. Does no I/O. */
SLAB_CHECK slab_status slab_join_classify(slab_join_input *member, const char *dim, bool fresh,
                                          slab_error *err);

/* fetch.c: in one read, loads the wanted copies and digests the small ones that must match. */
SLAB_CHECK slab_status slab_join_fetch(const slab_join_state *plan, slab_join_input *member,
                                       slab_error *err);
/* The digest of a copy's storage, which its values then go into. */
slab_hash slab_join_digest_start(const slab_join_input_var *copy);
slab_hash slab_join_digest_more(slab_hash digest, slab_dtype type, const void *values,
                                size_t count);

/* columns.c: gathers the columns and settles their roles. */
SLAB_CHECK slab_status slab_join_gather_vars(slab_join_state *plan, slab_error *err);
/* Sorts copies and columns by the members' places. */
void slab_join_sort(slab_join_state *plan);

/* units.c: refuses units and calendars that cannot be reconciled. */
SLAB_CHECK slab_status slab_join_check_units(const slab_join_var *column, slab_error *err);

/* keys.c: gives the tracks of one group keys that rise in the joined order. */
SLAB_CHECK slab_status slab_join_set_keys(slab_join_state *plan, slab_join_segment *const *tracks,
                                          size_t count, slab_join_key_rule *out, slab_error *err);
void slab_join_format_step(const slab_join_segment *track, int64_t step, char text[64]);

/* order.c: sorts the tracks of a series and settles their overlaps, which gives its runs. */
SLAB_CHECK slab_status slab_join_order_sequence(slab_join_state *plan, slab_join_sequence *series,
                                                const slab_join_key_rule *keying, slab_error *err);

/* series.c: finds and orders the series of each joined column, and places the members. */
SLAB_CHECK slab_status slab_join_find_sequences(slab_join_state *plan, slab_error *err);

/* rebase.c: rewrites the copies of each time and of its bounds to one unit and epoch. */
SLAB_CHECK slab_status slab_join_rebase_times(slab_join_state *plan, slab_error *err);

/* assemble.c: adds a column's variable to the result, and its match to the plan. */
SLAB_CHECK slab_status slab_join_assemble(slab_join_state *plan, slab_join_var *column,
                                          slab_error *err);

/* groups.c: adds the groups and dimensions to the result. */
SLAB_CHECK slab_status slab_join_add_groups(slab_join_state *plan, slab_error *err);

/* compare.c: checks every match, reading in bounded memory what is not yet known to be equal. */
SLAB_CHECK slab_status slab_join_compare(slab_join_state *plan, slab_error *err);

/* cautions.c: warns of a doubtful order, and of attributes that give values other meanings. */
SLAB_CHECK slab_status slab_join_warn(const slab_join_state *plan, slab_error *err);

#endif
