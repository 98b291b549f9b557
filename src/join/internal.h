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
typedef __int128 slab_key;
#define SLAB_NO_KEY (-((slab_key)1 << 126))

typedef enum slab_role {
    SLAB_ROLE_SHARED,   /* it lacks the dimension, and all copies must match */
    SLAB_ROLE_JOINED,   /* it has the dimension */
    SLAB_ROLE_STACKED,  /* it gains the dimension */
    SLAB_ROLE_UNDECIDED /* stacked if the copies differ, else shared */
} slab_role;

typedef struct slab_member slab_member;
typedef struct slab_copy slab_copy;

typedef struct slab_track {
    slab_member *member;
    const char *scope; /* the group, as the `scope_size` bytes that start its variables' names */
    size_t scope_size;
    int64_t length;
    slab_copy *coordinate; /* either may be NULL */
    slab_copy *auxiliary;
    slab_copy *key; /* whichever of them orders the tracks */
    slab_key *keys;
    slab_key low; /* the least key, or SLAB_NO_KEY */
    slab_key high;
    size_t stamp;                /* marks the holders of the column in hand */
    struct slab_series *leading; /* the series whose first track this is */
} slab_track;

struct slab_copy {
    slab_member *member;
    const slab_var *var;
    const struct slab_series *series; /* if set, `var` spans it and is read through the result */
    slab_copy *parent;                /* the variable whose bounds these are */
    struct slab_column *column;
    slab_track *track; /* NULL if the copy can only be shared */
    slab_role role;
    int axis;           /* of the dimension, if joined */
    bool is_coordinate; /* describes other variables; set only where stacking asks */
    bool timed;
    slab_time_frame frame; /* if timed */
    bool wanted;           /* the next fetch is to keep its values */
    void *values;          /* as stored, or NULL */
    bool digested;
    slab_hash digest; /* of the values and of how they are stored */
};

struct slab_member {
    slab_manifest *manifest;
    size_t index;      /* in the order given */
    size_t place;      /* in the joined order */
    const char *dim;   /* that the roles are for, or NULL */
    int dim_score;     /* how good a guess it is */
    slab_copy *copies; /* one for each variable */
    slab_track *tracks;
    size_t track_count;
    slab_copy *current;        /* its copy of the column in hand */
    bool kept;                 /* the result points into its manifest */
    const slab_source *source; /* the last one that was copied for the result, and its copy */
    const slab_source *source_copy;
};

/* Steps of one track, in their place in the result. */
typedef struct slab_run {
    const slab_track *track;
    int64_t skip;
    int64_t length;
} slab_run;

typedef struct slab_series {
    slab_track **tracks; /* in the order given until the series is ordered */
    size_t track_count;
    slab_run *runs; /* at least one */
    size_t run_count;
    int64_t length;
    const struct slab_column *founder; /* the column that it was made for */
    bool repeats;                      /* its founder has another series too */
    struct slab_series *next_led;      /* in the list of slab_track.leading */
} slab_series;

typedef struct slab_column {
    const char *name;
    slab_copy **copies; /* in the order given, and once members have places in that order */
    size_t count;
    bool joined; /* every copy is joined or stacked */
    slab_series **series;
    size_t series_count;
    const slab_copy *model; /* what the result shows, once assembled */
    struct slab_column *parent;
    struct slab_column *first_child;
    struct slab_column *next_child;
} slab_column;

/* How the tracks of one group are to be ordered. */
typedef struct slab_keying {
    bool keyed;
    bool dated;    /* the keys are instants */
    bool ranged;   /* tracks overlap if their ranges do, and not only if they share a key */
    int64_t slack; /* keys this close stand for one value */
} slab_keying;

/* Things that must be equal. Each is a copy, or stands for a whole series. */
typedef struct slab_match {
    slab_copy **copies;
    size_t count;
} slab_match;

typedef struct slab_plan {
    slab_engine engine;
    slab_join_options options; /* `dim` is the one in force, or NULL if there is none */
    size_t width;              /* for slab_each */
    bool remote;               /* some sources are */
    bool fresh;                /* no source knows the dimension */
    slab_member *members;
    size_t member_count;
    slab_member *first; /* in the joined order */
    slab_column **columns;
    size_t column_count;
    size_t stamp;
    size_t placed; /* members that have a place */
    slab_match *matches;
    size_t match_count;
    slab_arena arena; /* what does not outlive the join */
    slab_manifest *result;
} slab_plan;

static inline const char *slab_copy_source(const slab_copy *copy)
{
    return copy->member->manifest->source;
}

/* Whether the copies of a variable must match. */
static inline bool slab_plan_compares(const slab_plan *plan, const slab_var *var)
{
    slab_compat compat = plan->options.compat;
    return compat == SLAB_COMPAT_INDEXES ? slab_var_is_index(var) : compat != SLAB_COMPAT_OVERRIDE;
}

/* roles.c: the likeliest joining dimension of one source, or NULL. */
const char *slab_guess_dim(const slab_manifest *manifest, int *score);
/* Sets the roles and tracks of a member for `dim`, which may be NULL. Does no I/O. */
SLAB_CHECK slab_status slab_member_classify(slab_member *member, const char *dim, bool fresh,
                                            slab_error *err);

/* fetch.c: in one read, loads the wanted copies and digests the small ones that must match. */
SLAB_CHECK slab_status slab_member_fetch(const slab_plan *plan, slab_member *member,
                                         slab_error *err);
/* The digest of a copy's storage, which its values then go into. */
slab_hash slab_digest_start(const slab_copy *copy);
slab_hash slab_digest_more(slab_hash digest, slab_dtype type, const void *values, size_t count);

/* columns.c: gathers the columns and settles their roles. */
SLAB_CHECK slab_status slab_plan_columns(slab_plan *plan, slab_error *err);
/* Sorts copies and columns by the members' places. */
void slab_plan_sort(slab_plan *plan);

/* units.c: refuses units and calendars that cannot be reconciled. */
SLAB_CHECK slab_status slab_column_check_units(const slab_column *column, slab_error *err);

/* keys.c: gives the tracks of one group keys that rise in the joined order. */
SLAB_CHECK slab_status slab_tracks_key(slab_plan *plan, slab_track *const *tracks, size_t count,
                                       slab_keying *out, slab_error *err);
void slab_track_format(const slab_track *track, int64_t step, char text[64]);

/* order.c: sorts the tracks of a series and settles their overlaps, which gives its runs. */
SLAB_CHECK slab_status slab_series_order(slab_plan *plan, slab_series *series,
                                         const slab_keying *keying, slab_error *err);

/* series.c: finds and orders the series of each joined column, and places the members. */
SLAB_CHECK slab_status slab_plan_series(slab_plan *plan, slab_error *err);

/* rebase.c: rewrites the copies of each time and of its bounds to one unit and epoch. */
SLAB_CHECK slab_status slab_plan_rebase(slab_plan *plan, slab_error *err);

/* assemble.c: adds a column's variable to the result, and its match to the plan. */
SLAB_CHECK slab_status slab_column_assemble(slab_plan *plan, slab_column *column, slab_error *err);

/* groups.c: adds the groups and dimensions to the result. */
SLAB_CHECK slab_status slab_plan_groups(slab_plan *plan, slab_error *err);

/* compare.c: checks every match, reading in bounded memory what is not yet known to be equal. */
SLAB_CHECK slab_status slab_plan_compare(slab_plan *plan, slab_error *err);

/* cautions.c: warns of a doubtful order, and of attributes that give values other meanings. */
SLAB_CHECK slab_status slab_plan_caution(const slab_plan *plan, slab_error *err);

#endif
