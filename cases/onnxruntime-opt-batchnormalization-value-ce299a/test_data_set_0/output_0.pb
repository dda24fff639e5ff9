
Bv6Jf<