/* Templates are evaluated as they are parsed. */
#include "base/checked.h"
#include "format/references/value.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
#define UNSUPPORTED "this Jinja syntax is not supported"
#define MAX_ARGUMENTS 16

typedef struct name {
    const char *text;
    size_t size;
} name;

typedef struct arguments {
    size_t count;
    name names[MAX_ARGUMENTS];
    slab_template_value values[MAX_ARGUMENTS];
} arguments;

typedef struct parser {
    slab_evaluation *e;
    const char *at;
    const char *opened; /* the "{{" being read */
    int depth;
    /* The names in scope. A called template sees its arguments alone, so none can recurse. */
    const slab_templates *templates;
    const slab_binding *bindings;
    size_t binding_count;
    const arguments *arguments;
} parser;

static slab_template_value expression(parser *p, int level);
static slab_template_value render(parser *p);

static bool is(name n, const char *text)
{
    return strncmp(text, n.text, n.size) == 0 && !text[n.size];
}

static char peek(parser *p)
{
    while (*p->at == ' ' || *p->at == '\t' || *p->at == '\n' || *p->at == '\r') p->at++;
    return p->e->problem ? '\0' : *p->at;
}

static bool accept(parser *p, char c)
{
    if (peek(p) != c) return false;
    p->at++;
    return true;
}

static void expect(parser *p, char c)
{
    if (!accept(p, c)) slab_template_value_fail(p->e, UNSUPPORTED);
}

/* Also takes a number's digits. */
static name take_name(parser *p)
{
    peek(p);
    name n = {p->at, strspn(p->at, NAME_CHARACTERS)};
    if (!n.size) slab_template_value_fail(p->e, UNSUPPORTED);
    p->at += n.size;
    return n;
}

/* From after the opening bracket. */
static void take_arguments(parser *p, bool named, arguments *out)
{
    for (out->count = 0; !p->e->problem && !accept(p, ')'); out->count++) {
        if (out->count == MAX_ARGUMENTS) {
            slab_template_value_fail(p->e, "a call has more arguments than the limit of 16");
            return;
        }
        if (named) {
            out->names[out->count] = take_name(p);
            expect(p, '=');
        }
        out->values[out->count] = expression(p, 0);
        if (peek(p) != ')') expect(p, ',');
    }
}

static slab_template_value look_up(parser *p, name n)
{
    for (size_t i = 0; i < p->binding_count; i++) {
        const slab_binding *b = &p->bindings[i];
        if (!is(n, b->name)) continue;
        return b->text
                   ? slab_template_value_text(p->e, b->text, strlen(b->text))
                   : (slab_template_value){.kind = SLAB_TEMPLATE_VALUE_INT, .number = b->number};
    }
    for (size_t i = 0; p->arguments && i < p->arguments->count; i++) {
        name known = p->arguments->names[i];
        if (known.size == n.size && memcmp(known.text, n.text, n.size) == 0)
            return p->arguments->values[i];
    }
    uint64_t place;
    if (!p->templates || !slab_dict_get(&p->templates->places, n.text, n.size, &place))
        return slab_template_value_fail(p->e, "a name is not defined");
    const char *text = p->templates->texts[place];
    if (!strstr(text, "{{")) return slab_template_value_text(p->e, text, strlen(text));
    if (!accept(p, '('))
        return slab_template_value_fail(p->e, "a template with braces must be called");
    arguments given;
    take_arguments(p, true, &given);
    return render(&(parser){.e = p->e, .at = text, .depth = p->depth, .arguments = &given});
}

static slab_template_value primary(parser *p)
{
    char first = peek(p);
    if (accept(p, '(')) {
        slab_template_value value = expression(p, 0);
        expect(p, ')');
        return value;
    }
    if (first == '"' || first == '\'') {
        const char *text = p->at + 1;
        size_t size = strcspn(text, first == '"' ? "\"\\" : "'\\");
        if (text[size] != first) return slab_template_value_fail(p->e, UNSUPPORTED);
        p->at = text + size + 1;
        return slab_template_value_text(p->e, text, size);
    }
    name n = take_name(p);
    if (first < '0' || first > '9') return look_up(p, n);
    slab_template_value value = {.kind = SLAB_TEMPLATE_VALUE_INT};
    return slab_templates_int(n.text, n.size, &value.number)
               ? value
               : slab_template_value_fail(p->e, UNSUPPORTED);
}

static slab_template_value format(parser *p, slab_template_value text, bool tuple)
{
    arguments given = {.count = 1};
    if (tuple)
        take_arguments(p, false, &given);
    else
        given.values[0] = expression(p, 3);
    return slab_template_value_format(p->e, slab_template_value_to_text(p->e, text), given.values,
                                      given.count);
}

/* Signs, a primary, and then filters, which in Jinja apply after the signs. */
static slab_template_value operand(parser *p)
{
    bool negative = false;
    for (char sign; (sign = peek(p)) == '-' || sign == '+'; p->at++) negative ^= sign == '-';
    slab_template_value value = primary(p);
    if (negative)
        value = slab_template_value_apply(
            p->e, '-', (slab_template_value){.kind = SLAB_TEMPLATE_VALUE_INT}, value);
    while (accept(p, '|')) {
        name filter = take_name(p);
        if (is(filter, "int"))
            value = slab_template_value_to_int(p->e, value);
        else if (is(filter, "string"))
            value = slab_template_value_to_text(p->e, value);
        else if (is(filter, "format") && accept(p, '('))
            value = format(p, value, true);
        else
            value = slab_template_value_fail(p->e, "the filters are int, string and format");
    }
    return value;
}

/* Takes an operator that binds at least as tightly as `least`. All of Jinja's associate left. */
static char take_operator(parser *p, int least, int *level)
{
    char op = peek(p);
    bool doubled = (op == '*' || op == '/') && p->at[1] == op;
    if (op == '+' || op == '-')
        *level = 0;
    else if (op == '~')
        *level = 1;
    else if (op == '*' || op == '/' || op == '%')
        *level = doubled && op == '*' ? 3 : 2;
    else
        return '\0';
    if (*level < least) return '\0';
    p->at += 1 + doubled;
    return !doubled ? op : op == '*' ? SLAB_POWER : SLAB_FLOOR_DIVIDE;
}

static slab_template_value expression(parser *p, int least)
{
    if (p->depth == SLAB_MAX_TEMPLATE_DEPTH)
        return slab_template_value_fail(p->e, "it is nested deeper than the limit of 32");
    p->depth++;
    slab_template_value value = operand(p);
    int level;
    for (char op; (op = take_operator(p, least, &level));) {
        if (op == '%' && value.kind == SLAB_TEMPLATE_VALUE_TEXT)
            value = format(p, value, accept(p, '('));
        else
            value = slab_template_value_apply(p->e, op, value, expression(p, level + 1));
    }
    p->depth--;
    return value;
}

static slab_template_value render(parser *p)
{
    slab_template_value out = {.kind = SLAB_TEMPLATE_VALUE_TEXT};
    while (*p->at && !p->e->problem) {
        const char *end = strchrnul(p->at, '{');
        while (*end && end[1] != '{' && end[1] != '%' && end[1] != '#')
            end = strchrnul(end + 1, '{');
        out = slab_template_value_apply(
            p->e, '~', out, slab_template_value_text(p->e, p->at, (size_t)(end - p->at)));
        if (!*end) break;
        p->opened = end;
        p->at = end + 2;
        /* A sign that touches the braces controls white space. */
        if (end[1] != '{' || end[2] == '-' || end[2] == '+')
            return slab_template_value_fail(p->e, UNSUPPORTED);
        out = slab_template_value_apply(p->e, '~', out, expression(p, 0));
        expect(p, '}');
        if (*p->at != '}') return slab_template_value_fail(p->e, UNSUPPORTED);
        p->at++;
    }
    return out;
}

slab_status slab_templates_render(slab_templates *templates, const char *text,
                                  const slab_binding *bindings, size_t binding_count, slab_buf *out,
                                  slab_error *err)
{
    slab_buf_truncate(&templates->strings, 0);
    slab_evaluation e = {&templates->strings, NULL};
    parser p = {&e, text, "", 0, templates, bindings, binding_count, NULL};
    slab_template_value value = render(&p);
    SLAB_TRY(slab_buf_status(&templates->strings, err));
    if (e.problem) {
        size_t shown = SLAB_MIN(strcspn(p.opened, "}?"), 80);
        return slab_fail(err, SLAB_ERR_FORMAT, "in the template %.*s%s: %s", (int)shown, p.opened,
                         !shown                   ? "text"
                         : p.opened[shown] == '}' ? "}}"
                                                  : "...",
                         e.problem);
    }
    slab_buf_truncate(out, 0);
    slab_buf_add(out, value.size ? templates->strings.data + value.at : "", value.size);
    return slab_buf_status(out, err);
}

slab_status slab_templates_init(slab_templates *templates, slab_json_token object, slab_error *err)
{
    if (slab_json_token_type(object) && slab_json_token_type(object) != '{')
        return slab_fail(err, SLAB_ERR_FORMAT, "templates must be an object");
    templates->texts = slab_arena_alloc(&templates->arena, slab_json_token_count(object),
                                        sizeof *templates->texts);
    if (!templates->texts) return slab_fail_memory(err);
    slab_buf *text = &templates->strings;
    for (slab_json_items items = slab_json_token_items(object); slab_json_items_next(&items);) {
        if (slab_json_token_type(items.value) != '"')
            return slab_fail(err, SLAB_ERR_FORMAT, "the template %s is not text",
                             slab_json_token_show(items.name).text);
        slab_buf_truncate(text, 0);
        slab_json_token_unquote(items.name, text);
        size_t name_size = text->size;
        slab_json_token_unquote(items.value, text);
        SLAB_TRY(slab_buf_status(text, err));
        SLAB_TRY(slab_dict_put(&templates->places, text->data, name_size, templates->count, err));
        const char *copy = slab_arena_strdup(&templates->arena, text->data + name_size);
        if (!(templates->texts[templates->count++] = copy)) return slab_fail_memory(err);
    }
    return SLAB_OK;
}

void slab_templates_release(slab_templates *templates)
{
    slab_arena_release(&templates->arena);
    slab_dict_release(&templates->places);
    slab_buf_release(&templates->strings);
}
