/* The C interface of Braze. Its ABI is stable: functions and enumerators are only ever added.
 *
 * A function that can fail returns an error, which the caller frees, or NULL. Any `_free` function
 * takes NULL. Handles may be freed in any order. Models, programs and executables are immutable,
 * and any number of threads may use them at once. Arrays are dense and row-major. */
#pragma once

/* NOLINTBEGIN: this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define BRAZE_API extern "C" __attribute__((visibility("default")))
#else
#define BRAZE_API
#endif

/* "0.1.0". */
BRAZE_API const char* braze_version(void);

/* Errors */

typedef struct braze_error braze_error;

/* The numbers are those of Abseil and gRPC, and others of theirs may appear. */
enum {
  BRAZE_CANCELLED = 1,
  BRAZE_INVALID_ARGUMENT = 3,
  BRAZE_NOT_FOUND = 5,
  BRAZE_RESOURCE_EXHAUSTED = 8,
  BRAZE_FAILED_PRECONDITION = 9,
  BRAZE_UNIMPLEMENTED = 12,
  BRAZE_INTERNAL = 13,
  BRAZE_DATA_LOSS = 15
};

BRAZE_API braze_error* braze_error_new(int32_t code, const char* message);
BRAZE_API int32_t braze_error_code(const braze_error* error);
BRAZE_API const char* braze_error_message(const braze_error* error);
BRAZE_API void braze_error_free(braze_error* error);

/* Arrays */

/* A type narrower than a byte takes a whole byte, whose other bits are zero. */
typedef int32_t braze_type;
enum {
  BRAZE_PRED,
  BRAZE_S2,
  BRAZE_S4,
  BRAZE_S8,
  BRAZE_S16,
  BRAZE_S32,
  BRAZE_S64,
  BRAZE_U2,
  BRAZE_U4,
  BRAZE_U8,
  BRAZE_U16,
  BRAZE_U32,
  BRAZE_U64,
  BRAZE_F4E2M1FN,
  BRAZE_F6E2M3FN,
  BRAZE_F6E3M2FN,
  BRAZE_F8E3M4,
  BRAZE_F8E4M3,
  BRAZE_F8E4M3FN,
  BRAZE_F8E4M3FNUZ,
  BRAZE_F8E4M3B11FNUZ,
  BRAZE_F8E5M2,
  BRAZE_F8E5M2FNUZ,
  BRAZE_F8E8M0FNU,
  BRAZE_BF16,
  BRAZE_F16,
  BRAZE_F32,
  BRAZE_F64,
  BRAZE_C64,
  BRAZE_C128,
  BRAZE_TOKEN
};

/* "f32" and 4; NULL and 0 if there is no such type. */
BRAZE_API const char* braze_type_name(braze_type type);
BRAZE_API size_t braze_type_size(braze_type type);

/* Extents or axis numbers. */
typedef struct braze_dims {
  const int64_t* data;
  size_t size;
} braze_dims;

/* In the shape of a parameter, an extent that the input chooses. */
enum { BRAZE_ANY_EXTENT = -1 };

typedef struct braze_shape {
  braze_type type;
  braze_dims dims;
} braze_shape;

/* Owns nothing. `data` is aligned to the elements; 64 bytes is faster. */
typedef struct braze_array {
  braze_shape shape;
  void* data;
} braze_array;

/* Aligned, uninitialized memory. Large blocks are recycled, which saves faulting their pages in. */
typedef struct braze_buffer braze_buffer;
BRAZE_API braze_error* braze_buffer_new(braze_shape shape, braze_buffer** buffer);
BRAZE_API void* braze_buffer_data(const braze_buffer* buffer);
BRAZE_API void braze_buffer_free(braze_buffer* buffer);

/* Models: HLO text, StableHLO text or bytecode, ONNX or a saved program, told apart by content. A
 * saved program holds native code: load only one that you would run as an executable. */

typedef struct braze_model braze_model;

/* Its strings and extents live as long as the handle that it came from. */
typedef struct braze_parameter {
  const char* name;
  braze_shape shape;
} braze_parameter;

BRAZE_API braze_error* braze_model_load(const char* path, braze_model** model);
BRAZE_API braze_error* braze_model_parse(const void* bytes, size_t size, braze_model** model);
BRAZE_API const braze_parameter* braze_model_parameters(const braze_model* model, size_t* count);
BRAZE_API void braze_model_free(braze_model* model);

/* An input or an output as the model declares it. An extent's name may be empty. */
typedef struct braze_declaration {
  const char* name;
  braze_shape shape;
  const char* const* extent_names;
  int32_t any_rank;
} braze_declaration;
typedef struct braze_declarations {
  const braze_declaration* data;
  size_t size;
} braze_declarations;

typedef struct braze_property {
  const char* key;
  const char* value;
} braze_property;
typedef struct braze_properties {
  const braze_property* data;
  size_t size;
} braze_properties;

/* ONNX alone has more than inputs. Later releases may add fields at the end. */
typedef struct braze_description {
  braze_declarations inputs;
  braze_declarations outputs;
  braze_declarations overridable; /* Inputs that have an initializer, and so are constants. */
  braze_properties header;        /* "producer_name", "graph.name" and so on, as in onnx.proto. */
  braze_properties metadata;
} braze_description;

BRAZE_API braze_description* braze_model_describe(const braze_model* model);
BRAZE_API void braze_description_free(braze_description* description);
/* The same model, with these overridable inputs among its parameters. */
BRAZE_API braze_error* braze_model_override(const braze_model* model, const char* const* names,
                                            size_t count, braze_model** overridden);

/* Custom calls: functions of the host that a model calls by name. */

/* Numbers if `array.data` is set, a string if `string` is, and otherwise a dictionary. */
typedef struct braze_attribute {
  const char* name;
  braze_array array;
  const char* string;
  const struct braze_attribute* members;
  size_t size; /* Of the string or the members. */
} braze_attribute;

/* Where the model asks for another layout than row-major, an array's axes are listed in the order
 * of memory. Later releases may add fields at the end. */
typedef struct braze_call {
  const braze_array* operands;
  size_t operand_count;
  const braze_array* results;
  size_t result_count;
  const braze_attribute* attributes;
  size_t attribute_count;
  const char* config; /* The call's opaque backend_config. */
  size_t config_size;
  void* context; /* As given to braze_executable_run. */
} braze_call;

/* Both run on the thread that called braze_executable_run. An error ends the run with that error.
 */
typedef braze_error* braze_custom_call(void* user_data, const braze_call* call);
typedef braze_error* braze_interrupt(void* context);

/* Options. Compiling copies them. */

typedef struct braze_options braze_options;

BRAZE_API braze_options* braze_options_new(void);
BRAZE_API void braze_options_free(braze_options* options);
/* 0, the default, follows BRAZE_NUM_THREADS, the affinity mask and the cgroup's quota. */
BRAZE_API braze_error* braze_options_set_threads(braze_options* options, int32_t threads);
/* If not 0, rounds the operands of f32 contractions to bf16. Unless this is called, a saved program
 * keeps its precision. */
BRAZE_API void braze_options_set_bf16(braze_options* options, int32_t allowed);
/* Where the sequence of each rng op starts. */
BRAZE_API void braze_options_set_seed(braze_options* options, uint64_t seed);
/* If not 0, a run overwrites the inputs that the model marks as donated. */
BRAZE_API void braze_options_set_donate(braze_options* options, int32_t allowed);
/* If not 0, the default, extents that differ from the first call's are padded, so that similar
 * shapes share their code. */
BRAZE_API void braze_options_set_pad_shapes(braze_options* options, int32_t allowed);
BRAZE_API void braze_options_disable_pass(braze_options* options, const char* name);
/* The IR is written to this folder after each pass. */
BRAZE_API void braze_options_set_dump_directory(braze_options* options, const char* path);
/* Loops poll `interrupt` now and then. */
BRAZE_API void braze_options_set_interrupt(braze_options* options, braze_interrupt* interrupt);
/* Makes a copy of `value` a constant weight, in place of the model's parameter at `position`. */
BRAZE_API braze_error* braze_options_freeze(braze_options* options, size_t position,
                                            braze_array value);
/* `release`, which may be NULL, gets `user_data` once nothing can call `function` any more. */
BRAZE_API void braze_options_add_custom_call(braze_options* options, const char* target,
                                             braze_custom_call* function, void* user_data,
                                             void (*release)(void* user_data));

/* A program holds a model's weights, and an executable for each set of input shapes in use. */

typedef struct braze_program braze_program;
typedef struct braze_executable braze_executable;
typedef struct braze_results braze_results;

/* `options` may be NULL. Where input shapes are open, compiling waits until they are known. */
BRAZE_API braze_error* braze_compile(const braze_model* model, const braze_options* options,
                                     braze_program** program);
/* The model's parameters that are not frozen. */
BRAZE_API const braze_parameter* braze_program_inputs(const braze_program* program, size_t* count);
/* Prepares for the inputs and runs. */
BRAZE_API braze_error* braze_program_run(const braze_program* program, const braze_array* inputs,
                                         size_t input_count, const braze_array* outputs,
                                         size_t output_count);
/* The same, but allocates the results, whose shapes may therefore depend on data. */
BRAZE_API braze_error* braze_program_call(const braze_program* program, const braze_array* inputs,
                                          size_t input_count, braze_results** results);
BRAZE_API const braze_array* braze_results_arrays(const braze_results* results, size_t* count);
/* A new handle on the memory of one result, which outlives `results`. */
BRAZE_API braze_buffer* braze_results_buffer(const braze_results* results, size_t position);
BRAZE_API void braze_results_free(braze_results* results);
/* The executable for inputs of these shapes. It is compiled unless the program has it. The error is
 * BRAZE_FAILED_PRECONDITION if shapes inside an ONNX model depend on data: run the program then. */
BRAZE_API braze_error* braze_program_specialize(const braze_program* program,
                                                const braze_shape* shapes, size_t count,
                                                braze_executable** executable);
/* The executable that a call with these shapes runs, which may pad them. */
BRAZE_API braze_error* braze_program_prepare(const braze_program* program,
                                             const braze_shape* shapes, size_t count,
                                             braze_executable** executable);
/* Writes a .braze file, atomically, with machine code for each set of input shapes in use. Given to
 * braze_model_load and braze_compile, it generates no code for those. */
BRAZE_API braze_error* braze_program_save(const braze_program* program, const char* path);
/* If the program came from a .braze file whose machine code does not serve here, why; else NULL. */
BRAZE_API const char* braze_program_recompile_reason(const braze_program* program);
/* Describes the steps that run for these inputs. It compiles afresh, and leaves the inputs alone.
 * Their data may be NULL unless the model runs in stages. */
BRAZE_API braze_error* braze_program_explain(const braze_program* program,
                                             const braze_array* inputs, size_t input_count,
                                             const char* format, char** text);
/* The same with the time of each step, from calls that go on for `seconds`. The format of either is
 * "text", "json", "html", "dot" or "trace". Free the text with braze_text_free. */
BRAZE_API braze_error* braze_program_profile(const braze_program* program,
                                             const braze_array* inputs, size_t input_count,
                                             double seconds, const char* format, char** text);
BRAZE_API void braze_text_free(char* text);
BRAZE_API void braze_program_free(braze_program* program);

BRAZE_API const braze_shape* braze_executable_outputs(const braze_executable* executable,
                                                      size_t* count);
/* An input that a run overwrites, and the output that is computed in its memory, or -1. */
typedef struct braze_donation {
  int32_t input;
  int32_t output;
} braze_donation;
BRAZE_API const braze_donation* braze_executable_donations(const braze_executable* executable,
                                                           size_t* count);
/* An output overlaps no other array, except that it may be the input that is donated to it. */
BRAZE_API braze_error* braze_executable_run(const braze_executable* executable,
                                            const braze_array* inputs, size_t input_count,
                                            const braze_array* outputs, size_t output_count,
                                            void* context);
BRAZE_API void braze_executable_free(braze_executable* executable);

/* Building a model op by op. Ops mean what StableHLO's specification says. The first error sticks,
 * later calls do nothing, and braze_builder_build returns it. */

typedef struct braze_builder braze_builder;

/* An array in the graph. An op with several results returns the first, and the others follow it. */
typedef int32_t braze_value;
typedef struct braze_values {
  const braze_value* data;
  size_t size;
} braze_values;

BRAZE_API braze_builder* braze_builder_new(void);
/* Leaves the builder empty. */
BRAZE_API braze_error* braze_builder_build(braze_builder* b, braze_values results,
                                           braze_model** model);
BRAZE_API void braze_builder_free(braze_builder* b);
/* Its extents last until the model is built. After an error it is f32[]. */
BRAZE_API braze_shape braze_builder_shape(braze_builder* b, braze_value value);

BRAZE_API braze_value braze_op_parameter(braze_builder* b, const char* name, braze_shape shape);
/* Copies `value`. */
BRAZE_API braze_value braze_op_constant(braze_builder* b, braze_array value);
BRAZE_API braze_value braze_op_scalar(braze_builder* b, braze_type type, double value);
BRAZE_API braze_value braze_op_iota(braze_builder* b, braze_shape shape, int64_t axis);
/* An elementwise op by its HLO name: "add", "tanh", "select", ... Any operand may have rank 0. */
BRAZE_API braze_value braze_op_map(braze_builder* b, const char* op, braze_values operands);
/* `direction` is "EQ", "NE", "GE", "GT", "LE" or "LT". */
BRAZE_API braze_value braze_op_compare(braze_builder* b, const char* direction, braze_value lhs,
                                       braze_value rhs);
BRAZE_API braze_value braze_op_convert(braze_builder* b, braze_value operand, braze_type type);
/* `axes` has the result axis of each operand axis. */
BRAZE_API braze_value braze_op_broadcast(braze_builder* b, braze_value operand, braze_dims dims,
                                         braze_dims axes);
BRAZE_API braze_value braze_op_reshape(braze_builder* b, braze_value operand, braze_dims dims);
BRAZE_API braze_value braze_op_transpose(braze_builder* b, braze_value operand,
                                         braze_dims permutation);
BRAZE_API braze_value braze_op_slice(braze_builder* b, braze_value operand, braze_dims starts,
                                     braze_dims limits, braze_dims strides);
BRAZE_API braze_value braze_op_pad(braze_builder* b, braze_value operand, braze_value filler,
                                   braze_dims low, braze_dims high, braze_dims interior);
BRAZE_API braze_value braze_op_concatenate(braze_builder* b, braze_values operands, int64_t axis);
BRAZE_API braze_value braze_op_dynamic_slice(braze_builder* b, braze_value operand,
                                             braze_values starts, braze_dims sizes);
BRAZE_API braze_value braze_op_dynamic_update_slice(braze_builder* b, braze_value target,
                                                    braze_value update, braze_values starts);
/* `combiner` is "add", "multiply", "maximum", "minimum", "and", "or" or "xor". */
BRAZE_API braze_value braze_op_reduce(braze_builder* b, const char* combiner, braze_value operand,
                                      braze_dims axes);
BRAZE_API braze_value braze_op_dot(braze_builder* b, braze_value lhs, braze_value rhs,
                                   braze_dims lhs_contracting, braze_dims rhs_contracting,
                                   braze_dims lhs_batch, braze_dims rhs_batch);
/* `layouts` names the axes of input, kernel and result, as in "NHWC,HWIO,NHWC": N is the batch,
 * C the features, I and O the kernel's input and output features. The lists have an entry for each
 * other letter, in the input's order. */
BRAZE_API braze_value braze_op_convolution(braze_builder* b, braze_value input, braze_value kernel,
                                           const char* layouts, braze_dims strides,
                                           braze_dims pad_low, braze_dims pad_high,
                                           braze_dims dilations, int64_t groups);
/* Inlines a model, such as one parsed from text: the way to every op that is not listed here. */
BRAZE_API braze_value braze_op_call(braze_builder* b, const braze_model* callee,
                                    braze_values arguments, size_t* result_count);
/* Replaces `state` by `body(state)` while `condition(state)` holds. */
BRAZE_API braze_value braze_op_while(braze_builder* b, const braze_model* condition,
                                     const braze_model* body, braze_values state);
BRAZE_API braze_value braze_op_custom_call(braze_builder* b, const char* target,
                                           braze_values operands, const braze_shape* results,
                                           size_t result_count);
/* NOLINTEND */
