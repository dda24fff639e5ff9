"""The attention, rotary, stateful and recurrent operators: known values, refusals and symbolic shapes."""

import numpy as np
import pytest
from single_node import computed

from opdiff.engine.errors import InvalidModel, UnsupportedModel
from opdiff.engine.evaluate import evaluate
from opdiff.engine.inference.infer import infer
from opdiff.engine.ir.dims import symbol
from opdiff.engine.ir.graph import Graph, Model, Node, TensorType
from opdiff.harness.judging.compare import compare
from opdiff.harness.judging.verdicts import Verdict

GQA, MHA = "com.microsoft::GroupQueryAttention", "com.microsoft::MultiHeadAttention"
PROJECTED, CONTRIB_ROTARY = "com.microsoft::Attention", "com.microsoft::RotaryEmbedding"
ONE_HEAD = {"num_heads": 1, "kv_num_heads": 1}
LOWEST = np.finfo(np.float32).min


def floats(values, *shape):
    return np.array(values, np.float32).reshape(shape or np.shape(values))


def zeros(*shape):
    return np.zeros(shape, np.float32)


def int32(values):
    return np.array(values, np.int32)


def model_of(op, operands, outputs, attributes):
    """An array becomes a constant, and a tuple of dims a float32 input."""
    named = {f"x{at}": operand for at, operand in enumerate(operands) if operand is not None}
    names = tuple(f"x{at}" if operand is not None else "" for at, operand in enumerate(operands))
    node = Node(op, names, tuple(f"y{at}" for at in range(outputs)), attributes)
    inputs = {
        name: TensorType(np.dtype(np.float32), tuple(symbol(dim) if isinstance(dim, str) else dim for dim in dims))
        for name, dims in named.items()
        if isinstance(dims, tuple)
    }
    constants = {name: array for name, array in named.items() if name not in inputs}
    graph = Graph((node,), inputs, dict.fromkeys(node.outputs, TensorType()), constants)
    return Model(graph, {"": 29, "com.microsoft": 1})


def results(op, *operands, outputs=1, **attributes):
    values = evaluate(model_of(op, operands, outputs, attributes), {})
    return [values[f"y{at}"] for at in range(outputs)]


def shapes(op, *operands, outputs=1, **attributes):
    types = infer(model_of(op, operands, outputs, attributes)).types
    return [", ".join(map(str, types[f"y{at}"].dims)) for at in range(outputs)]


def assert_holds(tensor, expected):
    np.testing.assert_allclose(tensor.value.ravel(), expected, rtol=1e-6)
    assert tensor.radii.max() < 1e-3


@pytest.mark.parametrize(("interleaved", "expected"), [(0, [-3, -4, 1, 2, 5, 6]), (1, [-2, 1, -4, 3, 5, 6])])
def test_a_quarter_turn_of_part_of_a_head(interleaved, expected):
    x, cos, sin = floats(range(1, 7), 1, 1, 6), floats([[1, 1], [0, 0]]), floats([[0, 0], [1, 1]])
    attributes = {"interleaved": interleaved, "num_heads": 1, "rotary_embedding_dim": 4}
    assert_holds(*results("RotaryEmbedding", x, cos, sin, np.array([[1]]), **attributes), expected)
    assert_holds(*results(CONTRIB_ROTARY, x, np.array([[1]]), cos, sin, **attributes), expected)


def test_a_single_position_is_the_first_tokens():
    cos, sin = floats([[1], [2], [3]]), zeros(3, 1)
    assert_holds(*results(CONTRIB_ROTARY, zeros(1, 2, 2) + 1, np.array([1]), cos, sin), [2, 2, 3, 3])


def decode(past, lengths, **attributes):
    """One new token of value 9 per entry. All scores are 0, so the output is the mean of the visible values."""
    past = floats(past)[:, None, :, None]
    new = zeros(len(lengths), 1, 1)
    operands = (new, new, new + 9, past * 0, past, int32(lengths) - 1, int32(max(lengths)))
    return results(GQA, *operands, outputs=3, **ONE_HEAD, **attributes)


def test_each_entry_appends_at_its_own_length_and_leaves_the_rest_open():
    output, _, present = decode([[1, 2, 70, 70], [3, 70, 70, 70]], [3, 2])
    assert_holds(output, [4, 6])
    assert present.value[:, 0, :, 0].tolist() == [[1, 2, 9, 0], [3, 9, 0, 0]]
    assert np.isinf(present.radii[:, 0, :, 0]).tolist() == [[False, False, False, True], [False, False, True, True]]


@pytest.mark.parametrize(("attributes", "expected"), [({"local_window_size": 2}, 5.5), ({"smooth_softmax": 1}, 3)])
def test_a_window_counts_the_query_and_a_sink_takes_its_share(attributes, expected):
    assert_holds(decode([[1, 2]], [3], **attributes)[0], [expected])


def test_a_full_windowed_cache_evicts_its_slack_at_once():
    output, _, present = decode([[1, 2, 3]], [4], local_window_size=2, sliding_window_cache=1)
    assert_holds(output, [6])
    assert_holds(present[:, :, :2], [3, 9])
    assert np.isinf(present.radii[0, 0, 2, 0])


def quantized_step(past, value, scale, bits, **changes):
    """One new token. The query is 0, so the output is the mean of the cached values."""
    past = np.array(past, np.int8 if bits == 8 else np.uint8).reshape(1, 1, -1, len(value) * bits // 8)
    value, scale, rows = floats([[value]]), floats(scale), past.shape[2]
    mode = "PER_TENSOR" if scale.size == 1 else "PER_CHANNEL"
    attributes = {"k_quant_type": mode, "v_quant_type": mode, "kv_cache_bit_width": bits, **ONE_HEAD, **changes}
    operands = (value * 0, value, value, past, past, int32([rows]), int32(rows + 1), *[None] * 5, scale, scale)
    return results(GQA, *operands, outputs=3, **attributes)


def test_an_8_bit_cache_rounds_ties_to_even_and_saturates():
    output, _, present = quantized_step([2, 4, -6, 0], [1.25, 1.75, 100, -100], [0.5], 8)
    assert present.is_exact
    assert present.value[0, 0].tolist() == [[2, 4, -6, 0], [2, 4, 127, -128]]
    assert_holds(output, [1, 2, 30.25, -32])


def test_a_4_bit_cache_holds_the_first_channel_low_and_zero_as_8():
    output, _, present = quantized_step([0x6B], [-20, 6], [[[[1, 2]]]], 4)
    assert present.is_exact
    assert present.value.ravel().tolist() == [0x6B, 0xB0]
    assert_holds(output, [(3 - 8) / 2, (-4 + 6) / 2])


def test_a_level_that_the_division_may_round_either_way_is_in_doubt():
    _, _, present = quantized_step([0, 0], [0.25, 0.2], [0.1], 8)
    assert present.radii[0, 0].tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize(("past", "right", "wrong"), [([], [1, 1.25], [1.125]), ([1], [1], [1.125, 1.25])])
def test_only_an_entry_without_a_past_may_read_unquantized_values(past, right, wrong):
    output = quantized_step(past, [1.25], [1], 8)[0]
    assert [got for got in right + wrong if compare(output, floats([[[got]]])).verdict == Verdict.PASS] == right


@pytest.mark.parametrize(
    ("scale", "changes", "message"),
    [
        ([1], {"k_quant_type": "NONE"}, "go together"),
        ([1], {"k_quant_type": "PER_CHANNEL"}, "1 does not match 2"),
        ([1], {"kv_cache_bit_width": 4}, "cannot be int8"),
        ([1], {"kv_cache_bit_width": 0}, "must be 4 or 8"),
        ([-1], {}, "not a positive number"),
    ],
)
def test_contradictory_quantization_is_refused(scale, changes, message):
    with pytest.raises(InvalidModel, match=message):
        quantized_step([0, 0], [1, 1], scale, 8, **changes)


def borrowing_step(total):
    past, none = floats([1, 3, 8, 70], 1, 1, 4, 1), zeros(1, 0, 1)
    return results(GQA, zeros(1, 2, 1), none, none, past, past, int32([total - 1]), int32(total), outputs=3, **ONE_HEAD)


def test_without_new_keys_the_queries_are_the_last_tokens_of_the_cache():
    output, _, present = borrowing_step(3)
    assert_holds(output, [2, 4])
    assert_holds(present[:, :, :3], [1, 3, 8])
    with pytest.raises(InvalidModel, match="cannot hold 5 tokens"):
        borrowing_step(5)


def beam_step(indirection):
    """Two requests of two beams. Row k of entry e holds 30 e + 3 k, and the new value is 0."""
    past, new = floats(30 * np.arange(4)[:, None] + 3 * np.arange(3), 4, 1, 3, 1), zeros(4, 1, 1)
    operands = (new, new, new, None, None, None, past, past, int32([2]), int32(indirection))
    return results(MHA, *operands, outputs=3, num_heads=1)


def test_a_beam_reads_the_rows_of_its_ancestors_and_the_cache_keeps_its_order():
    output, _, present = beam_step([[[1, 0, 9], [0, 0, 9]], [[1, 1, 9], [0, 1, 9]]])
    assert_holds(output, [11, 1, 61, 51])
    assert_holds(present, [0, 3, 0, 30, 33, 0, 60, 63, 0, 90, 93, 0])


@pytest.mark.parametrize(
    ("indirection", "message"), [(np.full((2, 2, 3), 2), "outside the 2"), (np.zeros((1, 2, 3)), "2 does not match 4")]
)
def test_beams_that_do_not_exist_are_refused(indirection, message):
    with pytest.raises(InvalidModel, match=message):
        beam_step(indirection)


def test_a_mask_with_offsets_starts_with_the_lengths():
    operands = (zeros(2, 1, 1), zeros(2, 3, 1), floats([1, 3, 70, 5, 70, 70], 2, 3, 1), None)
    [output] = results(MHA, *operands, int32([2, 1, 0, 1, 2, 0, 3, 6]), num_heads=1)
    assert_holds(output, [2, 5])
    with pytest.raises(UnsupportedModel, match="offsets"):
        results(MHA, *operands, int32([2, 1, 0, 1, 2, 0, 2, 3]), num_heads=1)


def test_causal_attention_starts_at_the_past_even_with_more_new_keys_than_queries():
    operands = (zeros(1, 1, 1, 1), zeros(1, 1, 2, 1), floats([3, 50], 1, 1, 2, 1), None, zeros(1, 1, 1, 1))
    assert_holds(results("Attention", *operands, zeros(1, 1, 1, 1) + 1, outputs=3, is_causal=1)[0], [2])


@pytest.mark.parametrize(("hidden", "right", "wrong"), [(-np.inf, [0], [3]), (LOWEST, [2, 3, 4], [0, 5])])
def test_only_minus_infinity_empties_a_row(hidden, right, wrong):
    operands = (zeros(1, 1, 1, 1) + 1, floats([1, 2], 1, 1, 2, 1), floats([2, 4], 1, 1, 2, 1), floats([[hidden] * 2]))
    [output] = results("Attention", *operands)
    verdicts = [compare(output, floats(value, 1, 1, 1, 1)).verdict for value in right + wrong]
    assert verdicts == [Verdict.PASS] * len(right) + [Verdict.VALUE] * len(wrong)


def test_the_lowest_float_hides_a_key_beside_a_visible_one():
    operands = (zeros(1, 1, 1, 1) + 1, floats([1, -2], 1, 1, 2, 1), floats([2, 4], 1, 1, 2, 1), floats([[0, LOWEST]]))
    assert_holds(*results("Attention", *operands), [2])


def test_unidirectional_masks_the_last_query_too():
    operands = (zeros(1, 2, 1), zeros(1, 3, 1), floats([1, 3, 50], 1, 3, 1))
    assert_holds(*results(MHA, *operands, num_heads=1, unidirectional=1), [1, 2])


def test_a_mask_of_ends_and_starts():
    operands = (floats([1, 2, 4, 8], 1, 4, 1), floats([[0, 0, 1]]), None, int32([3, 1]))
    assert_holds(*results(PROJECTED, *operands, num_heads=1), [3] * 4)


def test_a_shared_buffer_keeps_its_shape():
    operands = (floats([5], 1, 1, 1), floats([[0, 0, 1]]), None, None, floats([0, 0, 0, 1, 70, 70], 2, 1, 1, 3, 1))
    output, present = results(
        PROJECTED, *operands, None, int32([1]), outputs=2, num_heads=1, past_present_share_buffer=1
    )
    assert_holds(output, [3])
    assert_holds(present[1, :, :, :2], [1, 5])
    assert present.shape == (2, 1, 1, 3, 1)


def test_a_reversed_sequence_starts_at_its_last_valid_step():
    operands = (floats([1, 2, 70], 3, 1, 1), floats([1], 1, 1, 1), floats([10], 1, 1, 1), None, int32([2]))
    every, last = results("RNN", *operands, outputs=2, direction="reverse", activations=("Relu",))
    assert_holds(every[:2], [21, 2])
    assert_holds(last, [21])
    assert np.isinf(every.radii[2]).all()


def test_only_the_activations_that_take_an_alpha_consume_one():
    operands = (floats([-2], 1, 1, 1), floats([1, 1], 2, 1, 1), zeros(2, 1, 1))
    attributes = {"direction": "bidirectional", "activations": ("Relu", "LeakyRelu"), "activation_alpha": (0.25,)}
    assert_holds(*results("RNN", *operands, **attributes), [0, -0.5])


def test_symbolic_shapes():
    cache = ("b", 2, "past", 8)
    operands = (("b", 4, "s", 8), ("b", 2, "s", 8), ("b", 2, "s", 8), None, cache, cache)
    assert shapes("Attention", *operands, outputs=4)[1::2] == ["b, 2, past + s, 8", "b, 4, s, past + s"]
    output, present = shapes(MHA, ("b", "s", "h"), ("b", "n", "h"), ("b", "n", "v"), outputs=3, num_heads=4)[::2]
    assert (output, present) == ("b, s, 4*(v // 4)", "b, 4, n, v // 4")
    operands = ((1, "s", 64), None, None, (1, 2, "past", 8), (1, 2, "past", 8), int32([6]), int32(7))
    assert shapes(GQA, *operands, outputs=3, num_heads=4, kv_num_heads=2)[:2] == ["1, s, 32", "1, 2, max(past, 7), 8"]
    assert shapes("LSTM", ("b", "s", 3), (1, 8, 3), (1, 8, 2), outputs=2, layout=1) == ["b, s, 1, 2", "b, 1, 2"]


TOKEN, CACHE, HEAD = zeros(1, 1, 8), zeros(1, 1, 2, 8), zeros(1, 1, 1, 8)
INVALID = [
    ("RotaryEmbedding", [TOKEN, zeros(1, 1, 4), zeros(1, 1, 4)], {}, "positive number of heads"),
    ("RotaryEmbedding", [HEAD, zeros(2, 3), zeros(2, 3), np.array([[0]])], {}, r"\[2, 4\] is needed"),
    ("RotaryEmbedding", [HEAD, zeros(2, 4), zeros(2, 4), np.array([[-1]])], {}, "out of range"),
    (CONTRIB_ROTARY, [zeros(0, 2, 2), np.array([1]), zeros(2, 1), zeros(2, 1)], {}, "out of range"),
    (CONTRIB_ROTARY, [zeros(1, 2, 8), np.array([1]), zeros(2, 4), zeros(2, 4)], {}, "out of range"),
    (CONTRIB_ROTARY, [TOKEN, np.array([0]), zeros(2, 2), zeros(2, 2)], {"rotary_embedding_dim": 4}, "needs num_heads"),
    (GQA, [zeros(1, 1, 56), *[None] * 4, int32([0]), int32(1)], {"num_heads": 3, "kv_num_heads": 2}, "3 is not a mul"),
    (GQA, [TOKEN, TOKEN, TOKEN, CACHE, CACHE, int32([3]), int32(4)], ONE_HEAD, "4 does not match 3"),
    (GQA, [TOKEN, TOKEN, TOKEN, CACHE, CACHE, int32([0]), int32(3)], ONE_HEAD, "do not suit"),
    (GQA, [TOKEN, TOKEN, TOKEN, CACHE, None, int32([2]), int32(3)], ONE_HEAD, "given together"),
    (GQA, [TOKEN, TOKEN, TOKEN, None, None, int32([0]), int32(1)], {**ONE_HEAD, "do_rotary": 1}, "needs cos_cache"),
    (GQA, [TOKEN, TOKEN, TOKEN, None, None, int32([0]), int32(1)], {**ONE_HEAD, "qk_output": 1}, "go together"),
    ("Attention", [HEAD, zeros(1, 1, 1, 4), HEAD], {}, "8 does not match 4"),
    ("Attention", [zeros(1, 3, 1, 8), zeros(1, 2, 1, 8), zeros(1, 2, 1, 8)], {}, "3 is not a multiple of 2"),
    ("Attention", [HEAD, CACHE, CACHE, zeros(1, 3)], {}, "does not broadcast"),
    ("Attention", [HEAD, CACHE, CACHE, zeros(1, 1)], {}, "broadcast or padded"),
    ("Attention", [HEAD, CACHE, CACHE, None, None, None, np.array([3])], {}, "there are 2 keys"),
    (MHA, [TOKEN, TOKEN, zeros(1, 1, 4), None, None, None, CACHE, CACHE], {"num_heads": 1}, "8 does not match 4"),
    (MHA, [TOKEN, TOKEN, TOKEN, None, int32([[1, 1]])], {"num_heads": 1}, "is none of"),
    (PROJECTED, [TOKEN, zeros(8, 7)], {"num_heads": 1, "qkv_hidden_sizes": (2, 2, 2)}, "6 does not match 7"),
    ("com.microsoft::FusedAttention", [TOKEN, TOKEN, TOKEN], {}, "scale is missing"),
    ("TensorScatter", [CACHE, HEAD, np.array([2])], {}, "do not lie in a cache of 2"),
    ("RNN", [TOKEN, TOKEN, zeros(1, 1, 1), None, int32([2])], {}, "there are 1 steps"),
    ("RNN", [TOKEN, TOKEN, zeros(1, 1, 1)], {"activations": ("Affine",)}, "no default"),
    ("GRU", [TOKEN, TOKEN, zeros(1, 3, 1)], {}, r"\[1, 3, 8\] is needed"),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "message"), INVALID)
def test_invalid_variants_are_refused(op, operands, attributes, message):
    with pytest.raises(InvalidModel, match=message):
        results(op, *operands, **attributes)


def test_lstm_clips_the_cell_state_that_its_last_activation_reads():
    operands = [zeros(1, 1, 1), zeros(1, 4, 1), zeros(1, 4, 1), None, None, None, zeros(1, 1, 1) + 8]
    shown = computed("LSTM", *operands, hidden_size=1, clip=1.0)
    assert abs(shown.value.item() - 0.5 * np.tanh(1)) + shown.radii.max() < 1e-4
