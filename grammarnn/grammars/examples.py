"""Built-in grammars and machines, which `example:NAME` stands for."""

EXAMPLES = {
    # A sales talk. K is the customer and V the vendor; BG greets, BBd asks or states a need,
    # BA argues, AA concludes and AV takes leave.
    "dialogue": """
        Talk -> Greeting Needs Conclusion Farewell [1]
        Greeting -> 'KBG' 'VBG' [1]
        Needs -> Exchange Needs [0.8] | Exchange [0.2]
        Exchange -> 'KBBd' 'VBBd' [0.4] | 'KBBd' 'VBA' [0.3] | 'KBA' 'VBA' [0.3]
        Conclusion -> 'KAA' 'VAA' [0.6] | 'VAA' 'KAA' [0.4]
        Farewell -> 'KAV' 'VAV' [0.7] | 'VAV' 'KAV' [0.3]
    """,
    # The time that a fair random walk takes to fall by one
    "catalan": "S -> 'a' S S [1/2] | 'a' [1/2]",
    # a^n b^n c^n with probability 2^-n
    "anbncn": """
        S -> 'a' S B 'c' [1/2] | 'a' 'b' 'c' [1/2]
        'c' B -> B 'c' [1]
        'b' B -> 'b' 'b' [1]
    """,
    # a^(2^k) with probability 2^-k, for k from 1: by an index stack that counts doublings
    "doubling-indexed": """
        S{} -> Y{l} [1]
        Y{l} -> Y{l l} [1/2] | Z{l} [1/2]
        Z{l} -> Z Z [1]
        Z{} -> 'a' [1]
    """,
    # The same, by a cursor Y that doubles each a it passes
    "doubling-unrestricted": """
        S -> W Y 'a' Z [1]
        Y 'a' -> 'a' 'a' Y [1]
        Y Z -> U [1/2] | V Z [1/2]
        'a' V -> V 'a' [1]
        W V -> W Y [1]
        'a' U -> U 'a' [1]
        W U -> [1]
    """,
    # The same, by a machine that never erases
    "doubling-machine": """
        %machine start halt
        start  > * -> > R first
        first  _ * -> e L back     # the last of the cells to copy is e, the others a
        back   a * -> a L back
        back   y * -> y L back
        back   e * -> e L back
        back   x * -> x R pick
        back   > * -> > R pick
        pick   a * -> x R copy     # x has been copied, and y is its copy
        copy   a * -> a R copy
        copy   e * -> e R copy
        copy   y * -> y R copy
        copy   _ * -> y L back
        pick   e * -> x R final
        final  y * -> y R final
        final  _ 0 -> e L again    # the coin: double again, or stop
        final  _ 1 -> a L stop
        again  x * -> a L again
        again  y * -> a L again
        again  > * -> > R pick
        stop   x * -> a L stop
        stop   y * -> a L stop
        stop   > * -> > R halt
    """,
    # Steps until a hare, who leaps 1 to 7 a quarter of the time, catches a tortoise that starts
    # one ahead and gains one a step. The stack is the tortoise's lead; Dn takes n off it.
    "tortoise-and-hare": """
        S{} -> Race{l} [1]
        Race{} -> [1]
        Race{l} -> 'a' Race{l l} [3/4] | 'a' Leap{l l} [1/4]
        Leap -> D1 [1/7] | D2 [1/7] | D3 [1/7] | D4 [1/7] | D5 [1/7] | D6 [1/7] | D7 [1/7]
        D1{l} -> Race [1]
    """
    + "".join(f"D{n}{{l}} -> D{n - 1} [1]\nD{n}{{}} -> [1]\n" for n in range(2, 8))
    + "D1{} -> [1]",
}

#: The one talk that `example:dialogue` stands for as a corpus.
DIALOGUE = "KBG VBG KBBd VBA KBBd VBA KBA VBA KBBd VBBd KBBd VBBd KBA VBA KBA VBA KAA VAA KAV VAV"
