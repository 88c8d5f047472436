"""The results of Leith, Leithead and Murray-Smith (2006), made again."""
