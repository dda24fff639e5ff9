
By1Jf<