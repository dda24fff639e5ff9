By0Jı“v>ÙH
=